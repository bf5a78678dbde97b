#include "core/quant/shared_magnitude.h"

#include "core/io/job.h"
#include "core/quant/observer.h"

namespace ingot {

float SharedMagnitude::get() {
    once_([&] {
        // This pass is not the caller's progress, so it is added to the total too.
        Extent extent;
        for (const Tensor& tensor : tensors_) {
            Job::current().extend(tensor.count());
            extent.merge(measureExtent(tensor));
        }
        magnitude_ = static_cast<float>(extent.magnitude());
    });
    return magnitude_;
}

} // namespace ingot

#include "core/io/once.h"

#include "core/io/job.h"

#include <oneapi/tbb/collaborative_call_once.h>

namespace ingot {

struct Once::Flag {
    tbb::collaborative_once_flag flag;
};

Once::Once() : flag_(std::make_unique<Flag>()) {}

Once::~Once() = default;

void Once::operator()(const std::function<void()>& function) {
    Job& job = Job::current();
    tbb::collaborative_call_once(flag_->flag, [&] {
        const Job::Scope scope(job);
        function();
    });
}

} // namespace ingot

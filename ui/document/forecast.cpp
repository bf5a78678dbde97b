#include "ui/document/forecast.h"

#include "core/convert/export_size.h"
#include "core/convert/tensor_maker.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/model/type_tally.h"
#include "core/passes/rename_layers.h"

namespace ingot::ui {

Forecast::Forecast(Conversion decided)
    : conversion(std::move(decided)), isExact(conversion.isChecked()), types(conversion.decisions.size()),
      sizes(types.size()), converted(conversion.convertedCount()) {
    try {
        const ExportSize whole = exportSizeOf(conversion);
        size = whole.bytes;
        isLaidOut = whole.isLaidOut;
    } catch (const Error& error) {
        refusal = error.what();
    }
    const TensorMaker maker(conversion);
    parallelFor(types.size(), [&](std::size_t i) {
        if (conversion.decisions[i].action != Decision::Action::Drop) {
            const Tensor after = maker.make(i);
            types[i] = after.typeLabel();
            sizes[i] = after.storedSize();
        }
    });
    TypeTally tally;
    for (const Tensor& tensor : conversion.source->tensors) {
        const std::size_t i = tensor.id;
        if (conversion.decisions[i].action == Decision::Action::Drop) {
            types[i] = tensor.notes().leftOut == isFusedAway ? fusedType : droppedType;
            dropped += types[i] == droppedType ? 1 : 0;
        } else {
            tally.add(tensor, types[i], sizes[i]);
        }
        if (const std::optional<std::uint32_t> parent = tensor.notes().parent; parent && *parent < i) {
            sizes[*parent] += std::exchange(sizes[i], 0);
        }
    }
    totals = tally.totals();
}

} // namespace ingot::ui

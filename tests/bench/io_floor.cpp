// usage: io-floor OUT BYTES IN...
// Reads the inputs and writes BYTES to OUT, synced, on all threads and with no arithmetic: the least that a job takes.
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/staging.h"
#include "core/io/system.h"

#include <algorithm>

int main(int argc, char** argv) try {
    using namespace ingot;
    prepareProcess();
    const std::span arguments(argv, static_cast<std::size_t>(argc));
    std::vector<Bytes> inputs;
    for (const char* path : arguments.subspan(3)) {
        inputs.push_back(InputFile::open(path).bytes);
    }
    const Bytes in = Bytes::join(inputs);
    const std::uint64_t size = std::stoull(arguments[2]);
    const StagedFile out(arguments[1], arguments[1], size);

    const std::vector<std::byte> written(size > 0 ? StagedFile::bestWrite : 0, std::byte{1});
    const std::uint64_t steps = divideUp(size > 0 ? size : in.size(), StagedFile::bestWrite);
    const std::uint64_t readStep = divideUp(in.size(), steps);
    parallelFor(steps, [&](std::size_t step) {
        const Scratch<std::byte> read(ByteSource::defaultGrain / 2);
        const std::uint64_t end = std::min(in.size(), (step + 1) * readStep);
        for (std::uint64_t offset = step * readStep; offset < end; offset += read.size()) {
            in.read(offset, read.span().first(std::min(read.size(), end - offset)));
        }
        if (const std::uint64_t offset = step * StagedFile::bestWrite; size > 0) {
            out.write(offset, std::span(written).first(std::min(written.size(), size - offset)));
        }
    });
    out.finish(size);
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}

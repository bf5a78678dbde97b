// usage: run-speed MODEL
// Times the running of a dense language model beside the matrix library's best, on all threads.

#include "core/formats/registry.h"
#include "core/io/job.h"
#include "core/run/compare_outputs.h"
#include "core/run/matrix.h"
#include "core/run/texts.h"

#include <fmt/core.h>

#include <chrono>

namespace {

using namespace ingot;

double secondsOf(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// In operations a second. Each thread multiplies square matrices of its own.
double peakSpeed() {
    double best = 0;
    for (const std::size_t size : {512U, 1024U, 2048U}) {
        const Matrix factor = Matrix::zeros(size, size);
        const Matrix products = Matrix::zeros(threadCount() * size, size);
        for (int round = 0; round < 5; ++round) {
            const double seconds = secondsOf([&] {
                parallelFor(threadCount(), [&](std::size_t thread) {
                    multiply(factor, factor, Transposing::Second, products.rowRange(thread * size, size));
                });
            });
            best = std::max(best, 2 * static_cast<double>(threadCount() * size * size * size) / seconds);
        }
    }
    return best;
}

} // namespace

int main(int argc, char** argv) try {
    prepareProcess();
    const CheckpointPtr model = openCheckpoint(argv[argc - 1]);
    std::size_t tokens = 0;
    const double seconds = secondsOf([&] { tokens = compareOutputs(model, model, evaluationText).tokens.size(); });
    // Two runs, and two operations for each weight and token. Attention is not counted, and the head must be tied.
    const double speed = 4 * static_cast<double>(model->parameters() * tokens) / seconds;
    const double peak = peakSpeed();
    fmt::print("{:.0f} GFLOPS, which is {:.0f}% of the library's {:.0f}\n", speed / 1e9, 100 * speed / peak,
               peak / 1e9);
} catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
}

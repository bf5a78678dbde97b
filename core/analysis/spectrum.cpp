// Block Lanczos on AᵀA. It needs only products with the matrix, which is therefore read a band of rows at a time.

#include "core/analysis/spectrum.h"

#include "core/analysis/banded_eigenvalues.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/kernels/bundles.h"
#include "core/kernels/reduce.h"
#include "core/kernels/transpose.h"
#include "core/model/values.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace ingot {
namespace {

using kernels::addProduct;
using kernels::bundleWidth;
using kernels::MatrixView;
using Bundle = std::vector<float>;

constexpr std::uint64_t longestVector = 32768;
constexpr std::uint64_t mostKept = std::uint64_t{17} << 20; ///< Decoded values, so that 4096 × 4096 is read once.
constexpr std::size_t bandRows = 32;
constexpr std::size_t shares = 8; ///< Of a product, among which threads choose.

/// A pitch of a power of two would put a band's rows on the same lines of the cache.
std::size_t pitchFor(std::size_t length) {
    return roundUp(length, 32) + 16;
}

/// sum += bandᵀ × band × bundle. Leaves band × bundle in `products`.
void addGramProduct(const MatrixView& band, const Bundle& bundle, float* products, float* sum) {
    std::fill_n(products, band.rows * bundleWidth, 0.0F);
    addProduct(band, bundle.data(), products);
    addProduct(band.transposed(), products, sum);
}

/// Calls add(band, sum) for each band, and adds up the sums in an order that does not depend on the threads.
Bundle sumOverBands(std::size_t bands, std::size_t length, const std::function<void(std::size_t, float*)>& add) {
    std::vector<Bundle> sums(std::clamp<std::size_t>(bands / 4, 1, shares));
    parallelFor(sums.size(), [&](std::size_t share) {
        sums[share].resize(length * bundleWidth);
        for (std::size_t band = bands * share / sums.size(); band < bands * (share + 1) / sums.size(); ++band) {
            Job::current().throwIfCancelled();
            add(band, sums[share].data());
        }
    });
    for (const Bundle& sum : std::span(sums).subspan(1)) {
        std::ranges::transform(sums.front(), sum, sums.front().begin(), std::plus());
    }
    return std::move(sums.front());
}

/// A tensor's values, or their change, as a matrix with its shorter side for its width where that pays.
class Matrix {
public:
    Matrix(const Tensor& tensor, const Tensor* base)
        : tensor_(tensor), base_(base), storedWidth_(tensor.count() / tensor.shape.front()),
          isTransposed_(tensor.shape.front() < storedWidth_ &&
                        (tensor.count() <= mostKept || storedWidth_ > longestVector)),
          width_(isTransposed_ ? tensor.shape.front() : storedWidth_), height_(tensor.count() / width_),
          pitch_(pitchFor(width_)), kept_(tensor.count() <= mostKept ? bands() : 0) {
        std::vector<long double> squares(bands());
        parallelFor(bands(), [&](std::size_t band) {
            std::vector<float> values(rowsIn(band) * pitch_);
            read(band, values);
            const kernels::Moments moments = kernels::moments(std::span<const float>(values));
            squares[band] = moments.squares + moments.mean * moments.mean * static_cast<long double>(moments.count);
            if (!kept_.empty()) {
                kept_[band] = std::move(values);
            }
        });
        norm_ = std::sqrt(static_cast<double>(std::reduce(squares.begin(), squares.end())));
    }

    [[nodiscard]] std::size_t width() const { return width_; }
    [[nodiscard]] std::size_t rankAtMost() const { return std::min(width_, height_); }
    [[nodiscard]] double norm() const { return norm_; }

    /// AᵀA × bundle, for A of norm 1. That is divided out at each step, so that no float overflows or vanishes.
    [[nodiscard]] Bundle gramTimes(const Bundle& bundle) const {
        return sumOverBands(bands(), width_, [&](std::size_t band, float* sum) {
            const Scratch<float> fresh(kept_.empty() ? rowsIn(band) * pitch_ : 0);
            if (kept_.empty()) {
                read(band, fresh.span());
            }
            const MatrixView rows{kept_.empty() ? fresh.data() : kept_[band].data(), rowsIn(band), width_, pitch_};
            std::array<float, bandRows * bundleWidth> products{};
            addProduct(rows, bundle.data(), products.data());
            for (float& product : products) {
                product = static_cast<float>(product / (norm_ * norm_));
            }
            addProduct(rows.transposed(), products.data(), sum);
        });
    }

private:
    [[nodiscard]] std::size_t bands() const { return divideUp(height_, bandRows); }
    [[nodiscard]] std::size_t rowsIn(std::size_t band) const { return std::min(bandRows, height_ - band * bandRows); }

    void readRows(const Tensor& tensor, std::size_t band, std::span<float> out) const {
        if (!isTransposed_) {
            readValues(tensor, band * bandRows * width_, out);
            return;
        }
        const Scratch<float> columns(out.size());
        readValues(tensor, storedWidth_, Rect{0, band * bandRows, width_, rowsIn(band)}, columns.span());
        kernels::transpose(columns.bytes().data(), width_, rowsIn(band), std::as_writable_bytes(out).data());
    }

    void read(std::size_t band, std::span<float> out) const {
        const Scratch<float> values(rowsIn(band) * width_);
        readRows(tensor_, band, values.span());
        if (base_) {
            const Scratch<float> before(values.size());
            readRows(*base_, band, before.span());
            std::ranges::transform(values.span(), before.span(), values.data(), std::minus());
        }
        for (std::size_t row = 0; row < rowsIn(band); ++row) {
            std::copy_n(&values[row * width_], width_, &out[row * pitch_]);
        }
    }

    const Tensor& tensor_;
    const Tensor* base_;
    std::size_t storedWidth_;
    bool isTransposed_;
    std::size_t width_;
    std::size_t height_;
    std::size_t pitch_;
    std::vector<std::vector<float>> kept_; ///< By band; none if there would be too much.
    double norm_ = 0;
};

/// Orthonormal vectors, as rows.
class Basis {
public:
    Basis(std::size_t length, std::size_t most) : length_(length), pitch_(pitchFor(length)), most_(most) {
        rows_.reserve(most * pitch_);
    }

    [[nodiscard]] std::size_t size() const { return rows_.size() / pitch_; }

    /// Takes out of the bundle what lies in the basis. Returns how much that was: a bundle with a value for each row.
    Bundle projectOut(Bundle& bundle) const {
        Bundle products(size() * bundleWidth);
        const Bundle inside = sumOverBands(divideUp(size(), bandRows), length_, [&](std::size_t band, float* sum) {
            const std::size_t first = band * bandRows;
            addGramProduct({&rows_[first * pitch_], std::min(bandRows, size() - first), length_, pitch_}, bundle,
                           &products[first * bundleWidth], sum);
        });
        std::ranges::transform(bundle, inside, bundle.begin(), std::minus());
        return products;
    }

    /// Makes the vectors of a bundle that is projected out orthonormal, and adds as many as there is room for.
    void extend(Bundle& bundle) {
        constexpr int mostRounds = 5;
        const std::size_t count = std::min(bundleWidth, most_ - size());
        orthonormalize(bundle, count);
        // Whatever shrinks is mostly rounding afterwards, and lies partly in the basis again.
        for (int round = 0; round < mostRounds; ++round) {
            projectOut(bundle);
            if (orthonormalize(bundle, count) > 0.5) {
                break;
            }
        }
        for (std::size_t lane = 0; lane < count; ++lane) {
            rows_.resize(rows_.size() + pitch_);
            for (std::size_t i = 0; i < length_; ++i) {
                rows_[rows_.size() - pitch_ + i] = bundle[i * bundleWidth + lane];
            }
        }
    }

private:
    /// Gram-Schmidt, with a random vector in place of one that vanishes. Returns the least length that it met.
    float orthonormalize(Bundle& bundle, std::size_t count) {
        constexpr float vanished = 1e-24F;
        float least = 1;
        std::vector<float> vector(length_);
        const MatrixView row{vector.data(), 1, length_, length_};
        for (std::size_t lane = 0; lane < count;) {
            for (std::size_t i = 0; i < length_; ++i) {
                vector[i] = bundle[i * bundleWidth + lane];
            }
            std::array<float, bundleWidth> products{};
            addProduct(row, bundle.data(), products.data());
            const float square = products[lane];
            least = std::min(least, std::sqrt(square));
            if (square < vanished) {
                for (std::size_t i = 0; i < length_; ++i) {
                    bundle[i * bundleWidth + lane] = static_cast<float>(random_() % 2047) / 1024 - 0.9995F;
                }
                continue;
            }
            for (std::size_t other = 0; other < bundleWidth; ++other) {
                products[other] = other > lane ? -products[other] / square : 0;
            }
            addProduct(row.transposed(), products.data(), bundle.data());
            const float scale = 1 / std::sqrt(square);
            for (std::size_t i = 0; i < length_; ++i) {
                bundle[i * bundleWidth + lane] = vector[i] * scale;
            }
            ++lane;
        }
        return least;
    }

    std::size_t length_;
    std::size_t pitch_;
    std::size_t most_;
    std::vector<float> rows_;
    std::mt19937 random_{1};
};

} // namespace

bool hasSpectrum(const Tensor& tensor) {
    return tensor.isReadable() && tensor.shape.size() > 1 && tensor.count() > 0 &&
           std::min(tensor.shape.front(), tensor.count() / tensor.shape.front()) <= longestVector;
}

std::optional<Spectrum> spectrumOf(const Tensor& tensor, std::size_t count, const Tensor* base) {
    const Matrix matrix(tensor, base);
    count = std::min(count, matrix.rankAtMost());
    if (!std::isfinite(matrix.norm()) || matrix.norm() == 0) {
        Job::current().advance(tensor.count());
        return matrix.norm() == 0 ? std::optional(Spectrum{std::vector<double>(count)}) : std::nullopt;
    }
    // Enough for random values, whose singular values crowd the most.
    const std::size_t size = std::min<std::size_t>(matrix.width(), roundUp(4 * count + 192, bundleWidth));
    Basis basis(matrix.width(), size);
    BandedMatrix projected(size, bundleWidth);
    Bundle bundle(matrix.width() * bundleWidth);
    while (basis.size() < size) {
        const std::size_t first = basis.size();
        basis.extend(bundle);
        bundle = matrix.gramTimes(bundle);
        const Bundle products = basis.projectOut(bundle);
        for (std::size_t col = first; col < basis.size(); ++col) {
            for (std::size_t row = col - std::min(col, bundleWidth); row <= col; ++row) {
                projected.at(row, col) = products[row * bundleWidth + col - first];
            }
        }
        Job::current().advance(tensor.count() / size * (basis.size() - first));
    }
    Job::current().advance(tensor.count() % size);
    const std::vector<double> squares = std::move(projected).largestEigenvalues(count);
    Spectrum spectrum{.stableRank = std::max(1.0, 1 / squares.front())};
    for (const double square : squares) {
        spectrum.singularValues.push_back(std::sqrt(std::max(0.0, square)) * matrix.norm());
    }
    return spectrum;
}

} // namespace ingot

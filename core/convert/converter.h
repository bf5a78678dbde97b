#pragma once

#include "core/analysis/compare.h"
#include "core/convert/plan.h"
#include "core/targets/target.h"

#include <mutex>

namespace ingot {

struct Tuned;

/// What a plan does to each tensor. It holds no converted tensor, since each of those takes kilobytes.
struct Conversion {
    CheckpointPtr original; ///< As it was opened.
    CheckpointPtr source;   ///< As the plan's passes prepared it. It may have more tensors, after the original's.
    Plan plan;
    std::vector<Decision> decisions; ///< One for each source tensor, as in the next.
    std::vector<bool> isProvisional; ///< Where the decision rests on values that have not been read.
    std::shared_ptr<const Tuned> tuned;

    /// Whether every decision is final.
    [[nodiscard]] bool isChecked() const;
    [[nodiscard]] bool isConverted(std::size_t index) const;
    [[nodiscard]] std::size_t convertedCount() const;
    /// Whether it is converted, or a pass changed its values.
    [[nodiscard]] bool isChanged(std::size_t index) const;
    /// What a changed tensor is compared with: its prepared form if it is converted, and else the original.
    [[nodiscard]] const Tensor& before(std::size_t index) const;
    [[nodiscard]] const Target& target() const;
};

/// A conversion carried out. Nothing has been computed: the result's bytes are made on demand, for the preview and for
/// the export alike.
struct Outcome : Conversion {
    Outcome() = default;
    /// Throws Error for a clash of names, or metadata of the wrong type.
    explicit Outcome(Conversion conversion);

    CheckpointPtr result;
    std::vector<const Tensor*> after;        ///< What each source tensor becomes in `result`; null if it is dropped.
    std::vector<RangeObserverPtr> observers; ///< Set where the decision is provisional.

    /// Throws Error for damage, or for a plan that should quantize and cannot.
    void requireExportable() const;
    /// The files that an export would write, to the byte once checked. The destination may be empty.
    /// Throws Error if the export must be refused.
    [[nodiscard]] Output layOut(const fs::path& destination) const;
};

/// Applies plans to one checkpoint, and remembers what it learns of its values. Safe from any thread.
class Converter {
public:
    explicit Converter(CheckpointPtr source);

    [[nodiscard]] const CheckpointPtr& source() const { return source_; }

    /// The source after the plan's passes. Throws Error.
    [[nodiscard]] CheckpointPtr prepared(const Plan& plan) const;

    /// Reads no values, and takes those that it has not seen to be in range.
    /// Throws Error for a plan that cannot be carried out, such as one with a glob that has no match.
    [[nodiscard]] Conversion decideUnchecked(const Plan& plan) const;
    /// Reads the values that the decisions rest on. With `indexes`, only those tensors' decisions are final.
    [[nodiscard]] Conversion decideChecked(const Plan& plan,
                                           std::optional<std::span<const std::size_t>> indexes = {}) const;

    [[nodiscard]] Outcome applyUnchecked(const Plan& plan) const { return Outcome(decideUnchecked(plan)); }
    [[nodiscard]] Outcome applyChecked(const Plan& plan,
                                       std::optional<std::span<const std::size_t>> indexes = {}) const {
        return Outcome(decideChecked(plan, indexes));
    }
    /// To call once all of an outcome's converted tensors have been read. If the values changed no decision, that
    /// makes the outcome a checked one; otherwise it returns the one that takes its place.
    [[nodiscard]] std::optional<Outcome> recheck(Outcome& outcome) const;

private:
    struct Prepared;
    struct Cache;

    [[nodiscard]] std::shared_ptr<Prepared> preparedFor(const Plan& plan) const;
    [[nodiscard]] Conversion conclude(const Plan& plan, const Prepared& prepared, std::vector<Decision> decisions,
                                      std::span<const std::optional<Extent>> extents) const;

    CheckpointPtr source_;
    std::shared_ptr<Cache> cache_;
};

/// Why tensors are kept, commonest first: "a norm (61); an embedding (1)".
std::string summarizeReasons(std::span<const Decision> decisions);

/// The error of each source tensor; empty where there is no change. Begins a stage of the Job.
std::vector<std::optional<Difference>> measureErrors(const Outcome& outcome);

} // namespace ingot

#pragma once

#include "core/analysis/compare.h"
#include "core/convert/plan.h"
#include "core/formats/format.h"
#include "core/targets/target.h"

#include <mutex>

namespace ingot {

/// A plan applied to a checkpoint. Nothing has been computed: the result's bytes are made on demand, for the
/// preview and for the export alike.
struct Outcome {
    CheckpointPtr source;
    CheckpointPtr result;
    Plan plan;
    std::vector<Decision> decisions;  ///< One for each source tensor, as in the next two.
    std::vector<const Tensor*> after; ///< What it becomes in `result`; null if it is dropped.
    std::vector<GaugePtr> gauges;     ///< Set where the decision rests on values that have not been read.

    /// Whether every decision is final.
    [[nodiscard]] bool isSettled() const;
    [[nodiscard]] bool isConverted(std::size_t index) const;
    [[nodiscard]] std::size_t convertedCount() const;

    /// Throws Error for damage, or for a plan that should quantize and cannot.
    void requireExportable() const;
    /// The files that an export would write, to the byte once settled. The destination may be empty.
    /// Throws Error if the export must be refused.
    [[nodiscard]] Output layOut(const fs::path& destination) const;
};

/// Applies plans to one checkpoint, and remembers what it learns of its values. Safe from any thread.
class Converter {
public:
    explicit Converter(CheckpointPtr source);

    [[nodiscard]] const CheckpointPtr& source() const { return source_; }

    /// Reads no values, and takes those that it has not seen to be in range.
    /// Throws Error for a plan that cannot be carried out: a glob with no match, a clash of names.
    [[nodiscard]] Outcome resolve(const Plan& plan) const;
    /// Reads the values that the decisions rest on. With `indexes`, only those tensors' decisions are final.
    [[nodiscard]] Outcome settle(const Plan& plan, std::optional<std::span<const std::size_t>> indexes = {}) const;
    /// To call once all of an outcome's converted tensors have been read. If the values changed no decision, that
    /// settles the outcome; otherwise it returns the one that takes its place.
    [[nodiscard]] std::optional<Outcome> revise(Outcome& outcome) const;

private:
    using Extents = std::vector<std::optional<Extent>>;

    [[nodiscard]] Extents knownExtents() const;
    [[nodiscard]] Outcome build(const Plan& plan, std::vector<Decision> decisions, const Extents& extents) const;

    CheckpointPtr source_;
    mutable std::mutex mutex_;
    mutable Extents extents_;
};

/// Why tensors are kept, commonest first: "a norm (61); an embedding (1)".
std::string summarizeReasons(std::span<const Decision> decisions);

/// The error of each source tensor's conversion; empty where there is none. Begins a stage of the Job.
std::vector<std::optional<Difference>> measureErrors(const Outcome& outcome);

} // namespace ingot

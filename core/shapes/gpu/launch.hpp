#pragma once

#include "core/shapes/gpu/kernel_text.hpp"
#include "cugna/gpu_array.hpp"
#include "cugna/kernel.hpp"

namespace gna {

class Launch;

struct BoundCall {
    Call* call;
    const void* const* inputs;
    void* const* outputs;
};

/// Launches of one kernel key, none of which reads or writes what another writes, as one. Their
/// arguments go through a table on the device, which is uploaded when they change.
class MergedLaunch {
   public:
    explicit MergedLaunch(const Launch& first);

    void run(std::span<const BoundCall> members);

   private:
    LaunchShape shape_;
    Kernel kernel_;
    std::vector<std::uint64_t> words_;
    GpuArray table_;
};

/// One kernel of a loop, on the arrays that its loads and stores name.
class Launch : public Call {
   public:
    Launch(const Loop& loop, const KernelText& code, LaunchShape shape);

    void run(const void* const* inputs, void* const* outputs) override;

    bool can_overlap() const override { return true; }

    /// Launches of one kernel key differ only in their arrays, their numbers and their sizes.
    const std::string& kernel_key() const { return kernel_key_; }

   private:
    friend class MergedLaunch;

    struct Array {
        int index;
        Index offset;  ///< in bytes
    };

    /// Appends the kernel's arguments, each in 8 bytes: the arrays, the fault flag, the numbers.
    void pack(const void* const* inputs, void* const* outputs,
              std::vector<std::uint64_t>& words) const;

    std::vector<Array> loads_;
    std::vector<Array> stores_;
    const FaultFlag* fault_flag_;
    std::vector<std::uint64_t> numbers_;
    LaunchShape shape_;
    std::string code_;
    std::string kernel_key_;
    std::string call_;  ///< of the function, on `Arguments a`
    std::optional<Kernel> kernel_;
    std::optional<MergedLaunch> by_table_;  ///< instead, for more arguments than a kernel takes
    std::vector<std::uint64_t> words_;
};

/// Like launches that run as one, or any single call.
struct CallGroup {
    void run();

    std::vector<std::size_t> positions;  ///< among the calls that were grouped
    std::vector<BoundCall> calls = {};   ///< to be given their arguments before `run`
    std::optional<MergedLaunch> merged = {};
};

/// For calls that do not depend on each other.
std::vector<CallGroup> group_by_kernel_key(const std::vector<Call*>& calls);

/// Calls on the same arguments that write apart from each other, with like launches merged.
std::unique_ptr<Call> overlapping(std::vector<std::unique_ptr<Call>> calls);

}  // namespace gna

#pragma once

#include "core/shapes/kernel_text.hpp"
#include "cugna/gpu_array.hpp"
#include "cugna/kernel.hpp"

namespace gna {

/// One kernel of a loop, on the arrays that its loads and stores name.
class Launch : public Call {
   public:
    Launch(const Loop& loop, const KernelText& code, LaunchShape shape);

    void run(const void* const* inputs, void* const* outputs) override;

    /// Launches of one kinship differ only in their arrays and their numbers.
    const std::string& kinship() const { return kinship_; }

   private:
    friend class MergedLaunch;

    struct Array {
        int index;
        Index offset;  ///< in bytes
    };

    /// Appends the kernel's arguments, each in 8 bytes: the arrays, then the numbers.
    void pack(const void* const* inputs, void* const* outputs,
              std::vector<std::uint64_t>& words) const;

    std::vector<Array> loads_;
    std::vector<Array> stores_;
    std::vector<std::uint64_t> numbers_;
    LaunchShape shape_;
    std::string kinship_;
    std::string call_;  ///< of the function, on `Arguments a`
    Kernel kernel_;
    std::vector<std::uint64_t> words_;
};

/// Launches of one kinship, none of which reads or writes what another writes, as one.
class MergedLaunch {
   public:
    struct Member {
        const Launch* launch;
        const void* const* inputs;
        void* const* outputs;
    };

    explicit MergedLaunch(const Launch& first);

    /// Uploads the members' arguments.
    void bind(const std::vector<Member>& members);
    void run();

   private:
    LaunchShape shape_;
    Index members_ = 0;
    Kernel kernel_;
    GpuArray table_;
};

}  // namespace gna

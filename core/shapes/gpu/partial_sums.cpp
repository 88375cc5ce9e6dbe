#include "core/shapes/gpu/partial_sums.hpp"

#include <algorithm>
#include <utility>

#include "core/shapes/gpu/launch.hpp"

namespace gna {
namespace {

class TwoPasses : public Call {
   public:
    TwoPasses(std::unique_ptr<Call> first, std::unique_ptr<Call> second, int outputs,
              GpuArray scratch)
        : first_(std::move(first)),
          second_(std::move(second)),
          outputs_(outputs + 1),
          scratch_(std::move(scratch)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        std::copy_n(outputs, outputs_.size() - 1, outputs_.begin());
        outputs_.back() = scratch_.write(Device::cuda);
        first_->run(inputs, outputs_.data());
        second_->run(&outputs_.back(), outputs);
    }

    bool can_overlap() const override { return true; }

   private:
    std::unique_ptr<Call> first_;
    std::unique_ptr<Call> second_;
    std::vector<void*> outputs_;  ///< with the scratch array last
    GpuArray scratch_;
};

}  // namespace

std::unique_ptr<Call> launch_with_partial_sums(Loop loop, const KernelText& code, LaunchShape shape,
                                               Index splits) {
    const Dimensions dimensions(loop);
    int outputs = 0;
    Index entries = 1;
    for (const Loop::Store& store : loop.stores) {
        outputs = std::max(outputs, store.to.array + 1);
        if (store.index >= 0) entries = store.to.extent;
    }

    Loop finish{loop.dtype, {}, {}, {}, {}};
    std::vector<Index> scratch_strides;
    Index size = 1;
    const auto add_dimension = [&](Index count) {
        if (count == 1) return;
        finish.sizes.push_back(count);
        scratch_strides.push_back(std::exchange(size, size * count));
    };
    add_dimension(entries);
    add_dimension(splits);
    for (const std::size_t d : dimensions.kept) add_dimension(loop.sizes[d]);

    for (Loop::Store& store : loop.stores) {
        if (!loop.sums(store) && store.index < 0) continue;
        const int slot = static_cast<int>(finish.loads.size());
        finish.loads.push_back({0, loop.dtype, slot * size, scratch_strides});
        Loop::Access to{store.to.array, loop.dtype, store.to.offset, {}};
        if (entries > 1) to.strides.push_back(store.to.index_stride);
        if (splits > 1) to.strides.push_back(0);
        for (const std::size_t d : dimensions.kept) to.strides.push_back(store.to.strides[d]);
        finish.stores.push_back({to, finish.formula.input(slot).id, -1, store.add});
        store.to.array = outputs;
        store.to.offset = slot * size;
    }
    return std::make_unique<TwoPasses>(std::make_unique<Launch>(loop, code, shape),
                                       prepare_gpu(finish), outputs,
                                       GpuArray(std::ssize(finish.loads) * size, loop.dtype));
}

}  // namespace gna

#include "core/shapes/gpu/launch.hpp"

#include <bit>
#include <cstring>

#include "core/shapes/formula/fault_flag.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/kernel_cache.hpp"

namespace gna {
namespace {

constexpr std::size_t max_words = 4096 / 8;

std::string call_of(const Loop& loop) {
    std::string call;
    for (std::size_t k = 0; k < loop.loads.size(); ++k)
        call += text("(const ", cuda_type_name(loop.loads[k].dtype), "*)a.arrays[", k, "], ");
    for (std::size_t k = 0; k < loop.stores.size(); ++k)
        call += text("(T*)a.arrays[", loop.loads.size() + k, "], ");
    if (loop.fault < 0) return "work(" + call + "a.numbers, block);";
    return "bool faulty = false;\nwork(" + call +
           "faulty, a.numbers, block);\nif (faulty) *a.fault_flag = 1;";
}

std::string entry(LaunchShape shape, const char* parameter) {
    return text("extern \"C\" __global__ void __launch_bounds__(", shape.threads, ") kernel(",
                parameter, ") {\n");
}

class SideBySide : public Call {
   public:
    explicit SideBySide(std::vector<std::unique_ptr<Call>> calls) : calls_(std::move(calls)) {
        std::vector<Call*> all;
        for (const auto& call : calls_) all.push_back(call.get());
        groups_ = group_by_kernel_key(all);
    }

    void run(const void* const* inputs, void* const* outputs) override {
        for (CallGroup& group : groups_) {
            for (BoundCall& member : group.calls) member = {member.call, inputs, outputs};
            group.run();
        }
    }

   private:
    std::vector<std::unique_ptr<Call>> calls_;
    std::vector<CallGroup> groups_;
};

}  // namespace

Launch::Launch(const Loop& loop, const KernelText& code, LaunchShape shape)
    : fault_flag_(loop.fault_flag),
      shape_(shape),
      code_(text(code.function(), "struct Arguments { void* arrays[",
                 loop.loads.size() + loop.stores.size(), "]; ",
                 loop.fault < 0 ? "" : "volatile int* fault_flag; ", "Numbers numbers; };\n")),
      kernel_key_(text(code_, shape.blocks, " blocks")),
      call_(call_of(loop)) {
    for (const auto& load : loop.loads)
        loads_.push_back({load.array, load.offset * size_of(load.dtype)});
    for (const auto& store : loop.stores)
        stores_.push_back({store.to.array, store.to.offset * size_of(store.to.dtype)});
    for (const double number : code.numbers()) {
        numbers_.push_back(loop.dtype == DType::float32
                               ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                               : std::bit_cast<std::uint64_t>(number));
    }
    if (numbers_.empty()) numbers_.push_back(0);
    const std::vector<std::uint32_t>& sizes = code.sizes();
    for (std::size_t k = 0; k == 0 || k < sizes.size(); k += 2) {
        const auto at = [&](std::size_t i) { return i < sizes.size() ? sizes[i] : 0ULL; };
        numbers_.push_back(at(k) | at(k + 1) << 32);
    }
    if (loads_.size() + stores_.size() + (fault_flag_ ? 1 : 0) + numbers_.size() > max_words) {
        by_table_.emplace(*this);
    } else {
        kernel_.emplace(text(may_be_bundled, code_, entry(shape, "const Arguments a"),
                             "const unsigned block = blockIdx.x;\n", call_, "\n}\n"));
    }
}

void Launch::pack(const void* const* inputs, void* const* outputs,
                  std::vector<std::uint64_t>& words) const {
    for (const auto [index, offset] : loads_)
        words.push_back(reinterpret_cast<std::uintptr_t>(inputs[index]) + offset);
    for (const auto [index, offset] : stores_)
        words.push_back(reinterpret_cast<std::uintptr_t>(outputs[index]) + offset);
    if (fault_flag_) words.push_back(reinterpret_cast<std::uintptr_t>(fault_flag_->flag));
    words.insert(words.end(), numbers_.begin(), numbers_.end());
}

void Launch::run(const void* const* inputs, void* const* outputs) {
    if (by_table_) return by_table_->run(std::array{BoundCall{this, inputs, outputs}});
    words_.clear();
    pack(inputs, outputs, words_);
    void* arguments[] = {words_.data()};
    kernel_->launch(shape_, arguments);
}

MergedLaunch::MergedLaunch(const Launch& first)
    : shape_(first.shape_),
      kernel_(text(may_be_bundled, first.code_,
                   entry(shape_, "const Arguments* __restrict__ all, unsigned blocks"),
                   "const Arguments& a = all[blockIdx.x / blocks];\n"
                   "const unsigned block = blockIdx.x % blocks;\n",
                   first.call_, "\n}\n")) {}

void MergedLaunch::run(std::span<const BoundCall> members) {
    words_.clear();
    for (const auto& [call, inputs, outputs] : members)
        static_cast<const Launch*>(call)->pack(inputs, outputs, words_);
    const bool fresh = table_.size() != std::ssize(words_);
    if (fresh) table_ = GpuArray(std::ssize(words_));
    if (fresh || std::memcmp(table_.read(Device::cpu), words_.data(), table_.bytes()) != 0)
        std::memcpy(table_.write(Device::cpu), words_.data(), table_.bytes());
    kernel_({shape_.blocks * std::ssize(members), shape_.threads, shape_.shared_bytes},
            table_.read(Device::cuda), static_cast<unsigned>(shape_.blocks));
}

void CallGroup::run() {
    merged ? merged->run(calls) : calls[0].call->run(calls[0].inputs, calls[0].outputs);
}

std::vector<CallGroup> group_by_kernel_key(const std::vector<Call*>& calls) {
    std::vector<CallGroup> groups;
    const auto add = [&](const std::vector<std::size_t>& positions) {
        CallGroup& group = groups.emplace_back(CallGroup{positions});
        for (const std::size_t k : positions) group.calls.push_back({calls[k], nullptr, nullptr});
        if (positions.size() > 1) group.merged.emplace(static_cast<Launch&>(*calls[positions[0]]));
    };
    std::map<std::string_view, std::vector<std::size_t>> by_key;
    for (std::size_t k = 0; k < calls.size(); ++k) {
        if (const auto* launch = dynamic_cast<const Launch*>(calls[k])) {
            by_key[launch->kernel_key()].push_back(k);
        } else {
            add({k});
        }
    }
    for (const auto& [kernel_key, members] : by_key) {
        if (members.size() >= machine::kernels::merged_launches) {
            add(members);
        } else {
            for (const std::size_t k : members) add({k});
        }
    }
    return groups;
}

std::unique_ptr<Call> overlapping(std::vector<std::unique_ptr<Call>> calls) {
    return std::make_unique<SideBySide>(std::move(calls));
}

}  // namespace gna

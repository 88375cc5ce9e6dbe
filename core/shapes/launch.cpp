#include "core/shapes/launch.hpp"

#include <bit>
#include <cstring>

namespace gna {
namespace {

std::string call_of(const Loop& loop) {
    std::string call;
    for (std::size_t k = 0; k < loop.loads.size(); ++k)
        call += text("(const ", cuda_type_name(loop.loads[k].dtype), "*)a.arrays[", k, "], ");
    for (std::size_t k = 0; k < loop.stores.size(); ++k)
        call += text("(T*)a.arrays[", loop.loads.size() + k, "], ");
    return "work(" + call + "a.numbers, block);";
}

std::string entry(LaunchShape shape, const char* parameter) {
    return text("extern \"C\" __global__ void __launch_bounds__(", shape.threads, ") kernel(",
                parameter, ") {\n");
}

}  // namespace

Launch::Launch(const Loop& loop, const KernelText& code, LaunchShape shape)
    : shape_(shape),
      kinship_(text(code.function(), "struct Arguments { void* arrays[",
                    loop.loads.size() + loop.stores.size(), "]; Numbers numbers; };\n",
                    "constexpr unsigned blocks = ", shape.blocks, ";\n")),
      call_(call_of(loop)),
      kernel_(text(kinship_, entry(shape, "const Arguments a"),
                   "const unsigned block = blockIdx.x;\n", call_, "\n}\n")) {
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
}

void Launch::pack(const void* const* inputs, void* const* outputs,
                  std::vector<std::uint64_t>& words) const {
    for (const auto [index, offset] : loads_)
        words.push_back(reinterpret_cast<std::uintptr_t>(inputs[index]) + offset);
    for (const auto [index, offset] : stores_)
        words.push_back(reinterpret_cast<std::uintptr_t>(outputs[index]) + offset);
    words.insert(words.end(), numbers_.begin(), numbers_.end());
}

void Launch::run(const void* const* inputs, void* const* outputs) {
    words_.clear();
    pack(inputs, outputs, words_);
    void* arguments[] = {words_.data()};
    kernel_.launch(shape_, arguments);
}

MergedLaunch::MergedLaunch(const Launch& first)
    : shape_(first.shape_),
      kernel_(text(first.kinship_, entry(shape_, "const Arguments* __restrict__ all"),
                   "const Arguments& a = all[blockIdx.x / blocks];\n"
                   "const unsigned block = blockIdx.x % blocks;\n",
                   first.call_, "\n}\n")) {}

void MergedLaunch::bind(const std::vector<Member>& members) {
    std::vector<std::uint64_t> words;
    for (const auto& [launch, inputs, outputs] : members) launch->pack(inputs, outputs, words);
    members_ = std::ssize(members);
    if (table_.size() != std::ssize(words)) {
        table_ = GpuArray(std::ssize(words));
    } else if (std::memcmp(table_.read(Device::cpu), words.data(), table_.bytes()) == 0) {
        return;
    }
    std::memcpy(table_.write(Device::cpu), words.data(), table_.bytes());
    table_.sync();
}

void MergedLaunch::run() {
    kernel_({shape_.blocks * members_, shape_.threads, shape_.shared_bytes},
            table_.read(Device::cuda));
}

}  // namespace gna

#pragma once

#include "core/graph/transformation.hpp"
#include "core/shapes/formula/formula.hpp"

namespace gna {

struct FaultFlag;

/// A formula evaluated over named axes, and where its results go. Every map, sum of products and
/// lookup is one of these.
struct Nest {
    struct Result {
        int value;  ///< an instruction
        int output;

        /// Summed over the axes that this lacks. All results that lack any lack the same.
        Type type;
        Index offset = 0;
        bool add = false;  ///< to what the output holds
        /// For a scatter: an instruction that gives the entry along `indexed` to add to. A nest
        /// has at most one, and then no other sum.
        int index = -1;
        std::string indexed = {};
    };

    DType dtype = DType::float64;
    Formula formula = {};
    std::vector<Type> inputs = {};  ///< by slot; float32 ones may be widened
    std::vector<Result> results = {};
    Index input_offset = 0;
    int first_input = 0;  ///< the argument that slot 0 stands for

    /// By slot, for the inputs that are tables: the axis along which they are looked up.
    std::map<int, std::string> indexed = {};

    /// Short axes to write out in full, so that what lacks them is computed once for all entries.
    Names unrolled = {};

    /// An instruction that must be 0 everywhere, or else the call's `check` throws. It is not
    /// stored, and so costs no memory traffic. A nest with a scatter has none.
    int fault = -1;

    /// The axes to loop over.
    Axes domain() const;
};

std::unique_ptr<Call> prepare(const Nest& nest, Device device);

/// A nest with its names turned into loop counts and strides.
struct Loop {
    struct Access {
        int array;
        DType dtype;
        Index offset;
        std::vector<Index> strides;  ///< one for each of `sizes`
        Index extent = 0;            ///< size and stride of the indexed axis
        Index index_stride = 0;
    };
    struct Store {
        Access to;
        int value;
        int index;
        bool add;
    };

    DType dtype;
    std::vector<Index> sizes;  ///< none below 2
    Formula formula;           ///< its slots are `loads`
    std::vector<Access> loads;
    std::vector<Store> stores;
    int fault = -1;  ///< an instruction that raises the fault flag where it is not 0
    const FaultFlag* fault_flag = nullptr;

    std::vector<int> roots() const;
    bool summed(std::size_t dimension) const;
    bool sums(const Store& store) const;
    bool scatters() const;

    /// How many elements an access touches.
    double footprint(const Access& access) const;
    std::vector<const Access*> accesses() const;
};

std::unique_ptr<Call> prepare_cpu(Loop loop);
std::unique_ptr<Call> prepare_gpu(const Loop& loop);
std::unique_ptr<Call> prepare_gpu_scatter(const Loop& loop);

/// Calls made one after another on the same arguments, after zeroing some of the outputs.
class Sequence : public Call {
   public:
    explicit Sequence(Device device) : device_(device) {}

    void clear_first(int output, Index bytes) { cleared_.emplace_back(output, bytes); }
    void append(std::unique_ptr<Call> call) { calls_.push_back(std::move(call)); }
    void run(const void* const* inputs, void* const* outputs) override;
    bool can_overlap() const override;

   private:
    Device device_;
    std::vector<std::pair<int, Index>> cleared_;
    std::vector<std::unique_ptr<Call>> calls_;
};

}  // namespace gna

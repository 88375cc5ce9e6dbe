#include "core/shapes/arrays/column_map.hpp"

#include <algorithm>
#include <cstring>

#include "core/graph/node.hpp"
#include "core/shapes/columns/cast.hpp"
#include "cugna/kernel.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

/// Sizes the outputs, and finds the memory of all arrays on one device.
class MapCall : public ColumnCall {
   public:
    MapCall(Names ports, Signature signature, Device device)
        : signature_(std::move(signature)), ports_(std::move(ports)), device_(device) {}

    void run_on(std::span<GpuArray* const> inputs, std::span<GpuArray> outputs) final {
        const Type& type = signature_.outputs[0];
        const auto first =
            std::ranges::find_if(signature_.inputs, &Type::is_open) - signature_.inputs.begin();
        const Index size = inputs[first]->size();
        memory_.clear();
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            if (is_open(k) && inputs[k]->size() != size) {
                throw EvaluationError(text(
                    quote(ports_[first]), " has ", size / type.row_size(), " rows along ",
                    quote(type.axes[0].name), ", but ", quote(ports_[k]), " has ",
                    inputs[k]->size() / type.row_size(), ". They must be columns of one table."));
            }
            memory_.push_back(const_cast<void*>(inputs[k]->read(device_)));
        }
        for (GpuArray& output : outputs) {
            output.resize(size);
            memory_.push_back(output.write(device_));
        }
        compute(size);
    }

   protected:
    virtual void compute(Index size) = 0;

    /// Of the inputs and then the outputs.
    bool is_open(std::size_t array) const {
        return array >= signature_.inputs.size() || signature_.inputs[array].is_open();
    }

    Signature signature_;
    std::vector<void*> memory_;

   private:
    Names ports_;
    Device device_;
};

/// The ordinary map of a fixed length, piece after piece. The last piece is padded, so a row's
/// result does not depend on where it lies.
class OnCpu : public MapCall {
   public:
    OnCpu(Map map, const Signature& signature)
        : MapCall(map.inputs(), signature, Device::cpu), map_(std::move(map)) {}

   private:
    static constexpr Index piece = 1024;
    static constexpr Index pieces_a_task = 16;

    struct Worker {
        std::unique_ptr<Call> call;
        std::vector<void*> memory;
        std::vector<double> padded;
    };

    void compute(Index size) override {
        const Index stretch = piece * pieces_a_task;
        workers_.resize(std::max<std::size_t>(workers_.size(), thread_count()));
        parallel_for((size + stretch - 1) / stretch, [&](Index task, int worker) {
            const Index end = std::min(size, (task + 1) * stretch);
            for (Index start = task * stretch; start < end; start += piece)
                run_piece(workers_.at(worker), start, std::min(piece, end - start));
        });
    }

    void run_piece(Worker& worker, Index start, Index count) const {
        const DType dtype = signature_.outputs[0].dtype;
        const std::size_t inputs = signature_.inputs.size();
        const Index width = size_of(dtype);
        if (!worker.call) {
            std::vector<Type> types;
            for (std::size_t k = 0; k < inputs; ++k)
                types.emplace_back(dtype, is_open(k) ? Axes{{"#row", piece}} : Axes());
            worker.padded.resize(memory_.size() * piece);
            worker.call = map_.prepare(map_.infer(types, dtype), {"main", Device::cpu});
        }
        const auto rows = [&](std::size_t k) {
            return static_cast<char*>(memory_[k]) + start * width;
        };
        worker.memory = memory_;
        for (std::size_t k = 0; k < memory_.size(); ++k) {
            if (!is_open(k)) continue;
            worker.memory[k] =
                count < piece ? &worker.padded[k * piece] : static_cast<void*>(rows(k));
            if (count < piece && k < inputs) std::memcpy(worker.memory[k], rows(k), count * width);
        }
        worker.call->run(worker.memory.data(), worker.memory.data() + inputs);
        for (std::size_t k = inputs; count < piece && k < memory_.size(); ++k)
            std::memcpy(rows(k), worker.memory[k], count * width);
    }

    Map map_;
    std::vector<Worker> workers_;
};

/// The length and the formula's numbers are arguments, so that one kernel serves them all.
class OnGpu : public MapCall {
   public:
    OnGpu(const Map& map, const Signature& signature)
        : MapCall(map.inputs(), signature, Device::cuda), kernel_(source(map)) {}

   private:
    std::string source(const Map& map) {
        const Formula& formula = map.formula();
        const auto needed = formula.needed(map.results());
        std::string parameters = "long long size";
        std::string body;
        for (std::size_t k = 0; k < map.inputs().size(); ++k)
            parameters += text(", const T* __restrict__ in", k);
        for (std::size_t k = 0; k < map.results().size(); ++k)
            parameters += text(", T* __restrict__ out", k);
        for (int id = 0; id < formula.size(); ++id) {
            if (!needed[id]) continue;
            const auto& [op, operands, slot, number] = formula[id];
            body += text("T v", id, "; { ");
            if (op == Op::number) {
                parameters += text(", double number", id);
                numbers_.push_back(number);
                body += text("v", id, " = T(number", id, ");");
            } else if (op == Op::input) {
                body += text("v", id, " = in", slot, is_open(slot) ? "[i];" : "[0];");
            } else {
                for (int k = 0; k < info(op).operands; ++k)
                    body += text("const T ", "abc"[k], " = v", operands[k], "; ");
                body += text("v", id, " = ", info(op).code, ";");
            }
            body += " }\n";
        }
        for (std::size_t k = 0; k < map.results().size(); ++k)
            body += text("out", k, "[i] = v", map.results()[k], ";\n");
        return text("using T = ", cuda_type_name(signature_.outputs[0].dtype),
                    ";\nextern \"C\" __global__ void kernel(", parameters, ") {\n",
                    "const long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x;\n",
                    "if (i >= size) return;\n", body, "}\n");
    }

    void compute(Index size) override {
        arguments_.assign(1, &size);
        for (void*& array : memory_) arguments_.push_back(&array);
        for (double& number : numbers_) arguments_.push_back(&number);
        kernel_.launch({.blocks = (size + 255) / 256, .threads = 256}, arguments_);
    }

    std::vector<double> numbers_;
    std::vector<void*> arguments_;
    Kernel kernel_;
};

class OpenMap : public Transformation {
   public:
    explicit OpenMap(const Map& map)
        : Transformation(map.kind(), map.inputs(), map.outputs()), map_(map) {}

    bool takes_columns() const override { return true; }

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Axes axes = std::ranges::find_if(inputs, &Type::is_open)->axes;
        Signature signature;
        for (const Type& type : inputs) {
            signature.inputs.push_back(type.as(precision));
            if (type.axes.empty()) continue;
            if (!type.is_open() || names_of(type.axes) != names_of(axes)) {
                throw WiringError(text("beside a column with axes ", to_string(axes),
                                       ", an operand must have the same or be a single number, ",
                                       "but one has ", to_string(type.axes), "."));
            }
            align(axes, type.axes);
        }
        map_.infer(std::vector(inputs.size(), Type()), precision);  // checks the formula's numbers
        signature.outputs.assign(outputs().size(), Type(precision, axes));
        return signature;
    }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        if (function.device == Device::cpu) return std::make_unique<OnCpu>(map_, signature);
        return std::make_unique<OnGpu>(map_, signature);
    }

   private:
    Map map_;
};

}  // namespace

Outputs map_columns(const Map& map, const Outputs& inputs) {
    Outputs floats = inputs;
    for (Output& x : floats) {
        if (x.type().is_column()) x = cast_column(x, *current_placement().precision);
    }
    if (std::ranges::any_of(floats, [](const Output& x) { return x.type().is_open(); }))
        return apply_all(std::make_shared<OpenMap>(map), floats);
    return apply_all(std::make_shared<Map>(map), floats);
}

}  // namespace gna

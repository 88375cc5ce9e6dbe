#include "core/drivers/streams/stream_program.hpp"

#include <algorithm>

#include "core/compiler/passes/join_lines.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/traversal.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// What a node's adapter does in lazy evaluation.
class Convert : public Transformation {
   public:
    Convert() : Transformation("Convert", {"x"}) {}

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        const Type& from = signature.inputs[0];
        return std::make_unique<Copy>(
            conversion(function.device, from, signature.outputs[0], from.axes));
    }

   private:
    class Copy : public Call {
       public:
        explicit Copy(Conversion conversion) : conversion_(std::move(conversion)) {}
        void run(const void* const* inputs, void* const* outputs) override {
            conversion_.run(inputs[0], outputs[0]);
        }
        void check() override { conversion_.check(); }

       private:
        Conversion conversion_;
    };
};

class Builder {
   public:
    Builder(StreamProgram& program, std::optional<Device> device)
        : program_(program), device_(device) {}

    void add_source(const Output& source) {
        if (!source.node().is_source() || varies(source))
            throw WiringError(text("A stream feeds sources, each once: ", quote(source.name())));
        const Type type = source.type().row_major();
        values_[source] = {type, add_array(type)};
        program_.inputs.push_back({source.shared_node(), type, values_[source].array});
    }

    bool varies(const Output& output) const { return values_.contains(output); }

    void add_node(Node& node) {
        const Outputs given = operands(node);
        if (std::ranges::none_of(given, [&](const Output& x) { return varies(x); })) return;
        const TransformationPtr transformation = operation(node);
        const bool view = transformation->is_view();
        const Function function = function_of(node);
        const Signature& signature = node.signature();
        // A node that is read through a plan has become an alias of its definition.
        const auto& wanted =
            view && transformation != node.transformation() ? signature.outputs : signature.inputs;
        std::vector<int> inputs;
        for (std::size_t k = 0; k < given.size(); ++k) {
            const int array = operand(given[k], wanted[k], node, function.device);
            inputs.push_back(view ? array : read_on(function.device, array));
        }
        const int first = view ? add_operation(node, nullptr, {}, function, {})
                               : add_operation(node, transformation, signature, function, inputs);
        for (int k = 0; k < std::ssize(signature.outputs); ++k)
            values_[node.output(k)] = {signature.outputs[k], view ? inputs[k] : first + k};
    }

    void add_result(const Output& output) {
        if (varies(output)) return program_.results.push_back(values_.at(output));
        program_.results.push_back({output.type(), add_fixed(output, Device::cpu)});
    }

   private:
    Function function_of(const Node& node) const {
        if (!device_ || *device_ == node.device()) return node.function();
        const auto functions = node.transformation()->functions();
        const auto found = std::ranges::find(functions, *device_, &Function::device);
        return found == functions.end() ? node.function() : *found;
    }

    int add_array(const Type& type) {
        program_.arrays.push_back(type);
        return static_cast<int>(program_.arrays.size()) - 1;
    }

    int add_fixed(const Output& output, Device device) {
        program_.fixed.push_back({output, device, add_array(output.type())});
        return program_.fixed.back().array;
    }

    /// Gives the first of its outputs.
    int add_operation(Node& node, TransformationPtr transformation, const Signature& signature,
                      const Function& function, std::vector<int> inputs) {
        const auto first = static_cast<int>(program_.arrays.size());
        for (const Type& type : signature.outputs) add_array(type);
        program_.uses_gpu |= transformation && function.device == Device::cuda;
        program_.operations.push_back({node.shared_from_this(), node.context(),
                                       std::move(transformation), signature, function,
                                       std::move(inputs), first});
        return first;
    }

    int operand(const Output& given, const Type& wanted, Node& reader, Device device) {
        if (!varies(given)) {
            const PlacementScope on_host(Placement{});
            const bool view = operation(reader)->is_view();
            return add_fixed(arrange(given, wanted), view ? Device::cpu : device);
        }
        const auto& [type, array] = values_.at(given);
        if (type.same_layout(wanted)) return array;
        return add_operation(reader, std::make_shared<Convert>(), {{type}, {wanted}},
                             {"convert", device}, {read_on(device, array)});
    }

    int read_on(Device device, int array) {
        const auto input =
            std::ranges::find(program_.inputs, array, &StreamProgram::Input::on_host);
        if (device == Device::cpu || input == program_.inputs.end()) return array;
        if (input->on_device < 0) input->on_device = add_array(input->type);
        return input->on_device;
    }

    StreamProgram& program_;
    std::optional<Device> device_;
    std::unordered_map<Output, StreamProgram::Result> values_;
};

}  // namespace

StreamProgram::StreamProgram(const Outputs& wanted, const Outputs& sources,
                             std::optional<Device> device) {
    const GraphLock lock;
    const Outputs outputs = join_lines(wanted, sources);
    Builder builder(*this, device);
    for (const Output& source : sources) builder.add_source(source);
    for (Node* node : upstream(outputs)) builder.add_node(*node);
    if (std::ranges::none_of(outputs, [&](const Output& x) { return builder.varies(x); }))
        throw WiringError("None of the outputs depends on what the stream feeds.");
    for (const Output& output : outputs) builder.add_result(output);
}

}  // namespace gna

#pragma once

#include <array>
#include <optional>

#include "core/graph/complex_rule.hpp"
#include "core/graph/errors.hpp"
#include "core/graph/output.hpp"
#include "core/graph/specialisation.hpp"

namespace gna {

class GpuArray;

/// The types that a node computes with. Where `inputs` differ from what is bound, in precision or
/// layout, the core converts.
struct Signature {
    std::vector<Type> inputs;
    std::vector<Type> outputs;
};

struct Function {
    std::string name;
    Device device;
};

/// A function made ready for one signature. It may own scratch memory, and serves one thread.
class Call {
   public:
    virtual ~Call() = default;

    /// Fill the outputs. On the GPU this only launches: after its first run it neither allocates
    /// nor waits, so that it can be captured in a CUDA graph.
    virtual void run(const void* const* inputs, void* const* outputs) = 0;

    /// Throw for whatever went wrong on the GPU in the last run.
    virtual void check() {}

    /// Whether it shares no GPU memory with other calls, as those into cuBLAS do.
    virtual bool can_overlap() const { return false; }
};

/// The function of a transformation that takes columns. It gives open outputs their lengths, for
/// which it may allocate and wait, and so has no place in a plan.
class ColumnCall : public Call {
   public:
    virtual void run_on(std::span<GpuArray* const> inputs, std::span<GpuArray> outputs) = 0;

   private:
    void run(const void* const* inputs, void* const* outputs) final;
};

/// One operation on two numbers. Each is the input at that position, or for -1 `number`.
struct ScalarRule {
    double (*function)(double, double);
    std::array<int, 2> inputs;
    double number = 0;
};

/// A node, as its derivative rules see it.
struct Linearization {
    const Outputs& inputs;
    const Outputs& outputs;

    /// The tangents of the inputs, or the adjoints of the outputs; null stands for zero. Each has
    /// the axes of what it belongs to, and may have more.
    const Outputs& seeds;

    /// For adjoints: the inputs that need one, and the batch axes, which are not summed over.
    std::vector<bool> wanted = {};
    Names kept = {};
};

/// An immutable description of an operation. It either computes (`infer` and `prepare`), only
/// relabels its inputs (`infer` and `is_view`), or is wired from others (`expand`).
class Transformation {
   public:
    Transformation(std::string kind, Names inputs, Names outputs = {"result"})
        : kind_(std::move(kind)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}
    virtual ~Transformation() = default;

    const std::string& kind() const { return kind_; }
    const Names& inputs() const { return inputs_; }
    const Names& outputs() const { return outputs_; }

    /// Check the inputs' types and give the outputs'. Throws WiringError.
    virtual Signature infer(const std::vector<Type>& inputs, DType precision) const;

    /// The first that suits the device is the default.
    virtual std::vector<Function> functions() const;
    virtual std::unique_ptr<Call> prepare(const Signature& signature,
                                          const Function& function) const;

    /// Whether inputs may be integers or have an open axis. Then it either expands, or `prepare`
    /// gives a ColumnCall for them.
    virtual bool takes_columns() const { return false; }

    /// What it does with complex inputs. By default it refuses them.
    virtual ComplexRule complex_rule() const { return {}; }

    /// Output i is the memory of input i.
    virtual bool is_view() const { return false; }

    /// Whether `prepare` also serves this signature with the axes in another order in memory.
    virtual bool takes_any_layout(const Signature& /*signature*/) const { return false; }

    /// Whether its first output may be written over its first input.
    virtual bool works_in_place(const Signature& /*signature*/) const { return false; }

    /// Where in the first input the output lies, if it is an unbroken stretch of it. A node then
    /// shares that memory and runs no function.
    virtual std::optional<Index> window(const Signature& /*signature*/) const { return {}; }

    /// The same function, for a node whose inputs and one output are single numbers in float64.
    virtual std::optional<ScalarRule> scalar_rule() const { return {}; }

    /// Whether its function must run on the thread that asked for the result.
    virtual bool needs_calling_thread() const { return false; }

    /// The outputs, wired from other transformations; empty for one that stands alone.
    virtual Outputs expand(const Outputs& /*inputs*/) const { return {}; }

    /// The outputs in a form that is faster while some inputs are fixed; empty to stay as it is.
    /// Plans and fits ask each node that depends on what they vary, and lazy reads never do.
    virtual Outputs specialise(const Specialisation& /*node*/) const { return {}; }

    /// For a node that computes through a plan: the graph that its output stands for.
    virtual Output definition() const { return {}; }

    /// A precision that holds whatever the node's surroundings ask for.
    virtual std::optional<DType> precision() const { return {}; }

    /// Whether entries along this axis are treated one by one, whatever their number.
    virtual bool passes(const std::string& /*axis*/) const { return false; }

    /// Floating-point operations in one run, roughly.
    virtual double flops(const Signature& signature) const;

    /// Whether derivatives flow through this input.
    virtual bool differentiable(int /*input*/) const { return true; }

    /// The outputs' tangents and the inputs' adjoints, as differentiable nodes. Without a rule
    /// the node is differenced numerically.
    virtual std::optional<Outputs> tangent(const Linearization& /*node*/) const { return {}; }
    virtual std::optional<Outputs> adjoint(const Linearization& /*node*/) const { return {}; }

   private:
    std::string kind_;
    Names inputs_;
    Names outputs_;
};

using TransformationPtr = std::shared_ptr<const Transformation>;

/// "stem0", "stem1", ...: the ports of a transformation that takes any number.
Names numbered(const std::string& stem, std::size_t count);

/// Each output is the input of the same position.
class Alias : public Transformation {
   public:
    Alias(std::string kind, const Names& ports, std::optional<DType> precision = {})
        : Transformation(std::move(kind), ports, ports), precision_(precision) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override;
    ComplexRule complex_rule() const override { return ComplexRule::own(); }
    bool is_view() const override { return true; }
    std::optional<DType> precision() const override { return precision_; }
    bool passes(const std::string& /*axis*/) const override { return true; }
    std::optional<Outputs> tangent(const Linearization& node) const override { return node.seeds; }
    std::optional<Outputs> adjoint(const Linearization& node) const override { return node.seeds; }

   private:
    std::optional<DType> precision_;  ///< cast to this, if set
};

}  // namespace gna

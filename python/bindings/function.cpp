// A Python function as a transformation. gna/_function.py has its other half.

#include "core/graph/layout.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/views.hpp"
#include "python/bindings/bindings.hpp"

namespace gna::python {
namespace {

/// A `gna.graph.function.Callback`, and what it says about its axes.
struct Callback {
    explicit Callback(const py::object& given)
        : object(hold(given)),
          name(given.attr("name").cast<std::string>()),
          own(given.attr("own").cast<std::vector<Names>>()),
          result(given.attr("result").cast<Axes>()) {}

    const py::object& python() const { return *static_cast<const py::object*>(object.get()); }
    bool elementwise() const { return result.empty() && std::ranges::all_of(own, &Names::empty); }

    std::shared_ptr<void> object;
    std::string name;
    std::vector<Names> own;  ///< the axes that it consumes, for each input
    Axes result;             ///< those that it gives
};

/// The exception, and the innermost line of the stack that follows it.
std::string summary(const py::error_already_set& error) {
    std::string all = error.what();
    const std::string marker = "\n\nAt:\n";
    const std::size_t stack = all.rfind(marker);
    if (stack == std::string::npos) return all;
    const std::size_t first = stack + marker.size();
    return all.substr(0, stack) + "\n" + all.substr(first, all.find('\n', first) - first);
}

class PythonCall : public Call {
   public:
    PythonCall(Callback callback, Signature signature)
        : callback_(std::move(callback)), signature_(std::move(signature)) {}

    void run(const void* const* inputs, void* const* outputs) override {
        const py::gil_scoped_acquire gil;
        const PartsScope users_code(false);
        const Type& result = signature_.outputs[0];
        try {
            py::list arrays;
            py::list axes;
            for (std::size_t k = 0; k < signature_.inputs.size(); ++k) {
                // A copy, since the function may keep it.
                const Type& type = signature_.inputs[k];
                arrays.append(
                    as_array(type, {std::shared_ptr<void>(), inputs[k]}).attr("copy")("K"));
                axes.append(names_of(type.axes));
            }
            const auto values = callback_.python()(arrays, axes, result.axes).cast<Doubles>();
            if (values.size() != result.size())
                throw EvaluationError("its result has another size.");
            rearrange(values.data(), result.row_major().as(DType::float64), outputs[0], result);
        } catch (py::error_already_set& error) {
            if (error.matches(PyExc_Exception)) throw EvaluationError(summary(error));
            error.restore();
            throw Interrupted();
        }
    }

   private:
    Callback callback_;
    Signature signature_;
};

class PythonFunction : public Transformation {
   public:
    explicit PythonFunction(const Callback& callback)
        : Transformation(callback.name, numbered("x", callback.own.size())), callback_(callback) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Signature signature;
        Axes axes;
        Axes consumed;
        for (std::size_t k = 0; k < inputs.size(); ++k) {
            for (const auto& name : callback_.own[k]) align(consumed, {inputs[k].axis(name)});
            align(axes, without(inputs[k].axes, callback_.own[k]));
            signature.inputs.push_back(inputs[k].as(precision));
        }
        for (const Axis& axis : axes) {
            if (passes(axis.name)) continue;
            throw WiringError(text("axis ", quote(axis.name),
                                   " is the function's own, but an input",
                                   " has it that the function takes without it."));
        }
        axes.insert(axes.end(), callback_.result.begin(), callback_.result.end());
        signature.outputs.emplace_back(precision, axes);
        return signature;
    }

    std::vector<Function> functions() const override { return {{"main", Device::cpu}}; }
    bool needs_calling_thread() const override { return true; }

    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& /*function*/) const override {
        return std::make_unique<PythonCall>(callback_, signature);
    }

    bool passes(const std::string& axis) const override {
        return !find(callback_.result, axis) &&
               std::ranges::none_of(callback_.own,
                                    [&](const Names& own) { return contains(own, axis); });
    }

    std::optional<Outputs> tangent(const Linearization& node) const override {
        Output total;
        for (std::size_t k = 0; k < node.inputs.size(); ++k) {
            if (!node.seeds[k]) continue;
            const auto [slope, columns] = partial(node, k);
            if (!slope) return {};
            total = plus(total, contract({slope, rename(node.seeds[k], callback_.own[k], columns)},
                                         columns));
        }
        return Outputs{total};
    }

    std::optional<Outputs> adjoint(const Linearization& node) const override {
        Outputs adjoints(node.inputs.size());
        for (std::size_t k = 0; k < node.inputs.size(); ++k) {
            if (!node.wanted[k]) continue;
            const auto [slope, columns] = partial(node, k);
            if (!slope) return {};
            const Names& own = callback_.own[k];
            const Output sum =
                sum_to({slope, node.seeds[0]}, rename(node.inputs[k], own, columns), node.kept);
            adjoints[k] = rename(sum, columns, own);
        }
        return adjoints;
    }

   private:
    /// The derivative with respect to an input, with that input's own axes under other names.
    std::pair<Output, Names> partial(const Linearization& node, std::size_t input) const {
        Axes columns;
        for (const auto& name : callback_.own[input]) {
            const Index size = node.inputs[input].type().axis(name).size;
            columns.push_back({text("#", callback_.result.size(), name), size});
        }
        std::optional<Callback> slope;
        {
            const py::gil_scoped_acquire gil;
            const py::object found = callback_.python().attr("partial")(input, columns);
            if (found.is_none()) return {};
            slope.emplace(found);
        }
        return {apply<PythonFunction>(node.inputs, *slope), names_of(columns)};
    }

    Callback callback_;
};

}  // namespace

void bind_function(py::module_& module) {
    module.def("call", [](const py::object& callback, const Outputs& inputs) {
        const Output result = apply<PythonFunction>(inputs, Callback(callback));
        remember(result.node(), py::make_tuple("call", callback), inputs);
        return result;
    });
}

}  // namespace gna::python

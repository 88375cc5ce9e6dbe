#include <algorithm>
#include <cmath>
#include <limits>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/checked.hpp"
#include "core/shapes/arrays/map.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/matrices/team.hpp"
#include "cugna/kernel.hpp"
#include "cugna/threads.hpp"
#include "transformations/algebra/products.hpp"
#include "transformations/algebra/solve.hpp"
#include "transformations/statistics/random.device.hpp"

namespace gna {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

constexpr bool gives(random::Words counter, unsigned long long key, random::Words expected) {
    const auto [a, b, c, d] = random::philox(counter, key);
    return a == expected.a && b == expected.b && c == expected.c && d == expected.d;
}

// The known answers that Philox's authors publish with Random123.
static_assert(gives({0, 0, 0, 0}, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
static_assert(gives({~0U, ~0U, ~0U, ~0U}, ~0ULL, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
static_assert(gives({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822,
                    {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
static_assert(random::Draws::max_rank == max_axes);

class Drawing : public Call {
   public:
    Drawing(const Signature& signature, unsigned stream, Device device)
        : inputs_(signature.inputs.size()), count_(signature.outputs[0].size()) {
        draws_.stream = stream;
        Names order = signature.outputs[0].memory_order();
        std::ranges::reverse(order);
        for (const auto& name : order) {
            for (std::size_t k = 0; k < inputs_; ++k)
                draws_.strides[draws_.rank][k] = signature.inputs[k].stride(name);
            draws_.sizes[draws_.rank++] = signature.outputs[0].axis(name).size;
        }
        if (device == Device::cpu) return;
        kernel_.emplace(team_kernel(
#include "transformations/statistics/random.device.hpp.inc"
            , R"(
extern "C" __global__ void __launch_bounds__(256) kernel(const gna::random::Draws draws, long long count, double* result) {
    for (long long i = 256LL * blockIdx.x + threadIdx.x; i < count; i += 256LL * gridDim.x)
        result[i] = draws.at(i);
}
)"));
    }

    void run(const void* const* inputs, void* const* outputs) override {
        for (std::size_t k = 0; k < inputs_; ++k)
            draws_.values[k] = static_cast<const double*>(inputs[k]);
        auto* result = static_cast<double*>(outputs[0]);
        if (kernel_) {
            (*kernel_)(grid_stride_shape(count_), draws_, count_, result);
            return;
        }
        constexpr Index per_task = 4096;
        parallel_for((count_ + per_task - 1) / per_task, [&](Index task, int /*worker*/) {
            for (Index i = task * per_task; i < std::min(count_, (task + 1) * per_task); ++i)
                result[i] = draws_.at(i);
        });
    }

   private:
    std::size_t inputs_;
    Index count_;
    random::Draws draws_ = {};
    std::optional<Kernel> kernel_;
};

/// Each element is a function of its inputs' values alone, and not of its place in the array. So
/// batches, chunks and layouts change nothing.
class Draw : public Transformation {
   public:
    Draw(bool poisson, unsigned stream)
        : Transformation("Draw", poisson ? Names{"element", "toy", "point", "seed", "mean"}
                                         : Names{"element", "toy", "point", "seed"}),
          stream_(stream) {}

    Signature infer(const std::vector<Type>& inputs, DType precision) const override {
        Signature signature{inputs, {Type(precision, aligned_axes(inputs))}};
        for (Type& type : signature.inputs) type.dtype = precision;
        return signature;
    }
    std::unique_ptr<Call> prepare(const Signature& signature,
                                  const Function& function) const override {
        return std::make_unique<Drawing>(signature, stream_, function.device);
    }
    std::optional<DType> precision() const override { return DType::float64; }
    bool passes(const std::string& /*axis*/) const override { return true; }
    bool differentiable(int /*input*/) const override { return false; }
    double flops(const Signature& signature) const override {
        return 200 * static_cast<double>(signature.outputs[0].size());
    }

   private:
    unsigned stream_;
};

Output whole_number(const Output& x, const char* what, int bits) {
    const auto fits = [&](Expr i) { return is_whole(i, 0, std::ldexp(1.0, bits)); };
    return require(
        x, map("IsKey", fits, x),
        text("the ", what, " must be a whole number from 0 to 2^", bits, " - 1, but is not"));
}

Output not_negative(const Output& x, const char* what) {
    const auto valid = [](Expr value) { return both(value >= 0, value < infinity); };
    return require(x, map("IsSize", valid, x),
                   text("the ", what, " must be finite and not negative, but is not"));
}

/// What tells one toy from another: the last three inputs, and the attributes.
class Key {
   public:
    Key(const Outputs& in, const Attributes& attributes) {
        const Outputs given(in.end() - 3, in.end());
        Axes batch;
        for (const Output& input : given) align(batch, input.axes());
        const Names over = attributes.has("over")
                               ? attributes.names("over")
                               : names_of(without(in[0].axes(), names_of(batch)));
        if (element_count(axes_named(in[0], over)) > Index(1) << 32)
            throw WiringError("one toy can have 2^32 elements at most.");
        const double stream = attributes.has("stream") ? attributes.get<double>("stream") : 0;
        if (!(stream >= 0 && stream < 0x1p23 && stream == std::floor(stream)))
            throw WiringError("the stream must be a whole number from 0 to 2^23 - 1.");
        stream_ = static_cast<unsigned>(stream);
        parts_ = {flat_positions(in[0], over), whole_number(given[0], "toy's number", 32),
                  whole_number(given[1], "point", 32), whole_number(given[2], "seed", 53)};
        order_ = names_of(without(batch, over));
        for (const Axis& axis : without(in[0].axes(), order_)) order_.push_back(axis.name);
    }

    const Axes& elements() const { return parts_[0].axes(); }
    Output normal() const { return apply<Draw>(parts_, false, stream_); }

    Output poisson(const Output& mean) const {
        Outputs inputs = parts_;
        inputs.push_back(mean);
        return apply<Draw>(inputs, true, stream_);
    }

    /// With the toys' axes first, and then the mean's.
    Outputs ordered(const Output& toys) const { return {transpose(toys, order_)}; }

   private:
    Outputs parts_;
    Names order_;
    unsigned stream_;
};

Outputs gaussian(const Outputs& in, const Attributes& attributes) {
    const Key key(in, attributes);
    const auto is_finite = [](Expr x) { return abs(x) < infinity; };
    const Output mean =
        require(in[0], map("IsFinite", is_finite, in[0]), "the mean must be finite, but is not");
    if (!attributes.flag("covariance"))
        return key.ordered(mean + not_negative(in[1], "sigma") * key.normal());
    Names rows = names_of(key.elements());
    std::erase_if(rows, [&](const std::string& name) { return !in[1].type().has(name + "'"); });
    for (const Axis& axis : without(in[1].axes(), rows)) {
        if (!in[1].type().has(axis.name + "'")) continue;
        throw WiringError(text("the covariance is a matrix over axis ", quote(axis.name),
                               ", along which nothing is drawn."));
    }
    if (rows.empty()) {
        throw WiringError(
            "the covariance needs an axis of the mean and its prime, like energy and energy'.");
    }
    return key.ordered(mean + matvec(lower_factor(in[1], rows), key.normal(), rows));
}

Example example(std::vector<Example::Input> inputs, Attributes attributes = {}) {
    inputs.push_back({.axes = {{"toy", 4}}, .values = {0, 1, 2, 70000}, .differentiable = false});
    inputs.push_back({.axes = {}, .values = {3}, .differentiable = false});
    inputs.push_back({.axes = {}, .values = {2024}, .differentiable = false});
    attributes.set("over", "i");
    return {std::move(inputs), std::move(attributes)};
}

const Registration poisson_toys(
    "PoissonToys", "Poisson counts around a mean, as a function of the toy, the point and the seed",
    {"over", "stream"},
    [](const Attributes& attributes) {
        return composite(
            "PoissonToys", {"mean", "toy", "point", "seed"}, {"result"},
            [attributes](const Outputs& in) {
                const Key key(in, attributes);
                return key.ordered(key.poisson(not_negative(in[0], "mean")));
            },
            DType::float64);
    },
    {example({{.axes = {{"i", 4}}, .values = {0.5, 7, 12.5, 300.5}}})});

const Registration gaussian_toys(
    "GaussianToys", "mean + sigma z, or mean + L z for a covariance L L^T, with z standard normal",
    {"over", "stream", "covariance"},
    [](const Attributes& attributes) {
        const std::string spread = attributes.flag("covariance") ? "covariance" : "sigma";
        return composite(
            "GaussianToys", {"mean", spread, "toy", "point", "seed"}, {"result"},
            [attributes](const Outputs& in) { return gaussian(in, attributes); }, DType::float64);
    },
    {example({{{{"i", 3}}}, {{{"i", 3}}}}),
     example({{{{"i", 2}}},
              {.axes = {{"i", 2}, {"i'", 2}}, .values = {2, 1, 1, 3}, .differentiable = false}},
             {{"covariance", true}})});

}  // namespace
}  // namespace gna

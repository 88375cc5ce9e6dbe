#include "transformations/algebra/products.hpp"

#include <numeric>

#include "core/graph/source.hpp"
#include "core/shapes/arrays/contract.hpp"
#include "core/shapes/arrays/require.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"

namespace gna {
namespace {

/// `counted` is x, or the part of it that is to sum to 1.
Output normalized(const Output& x, const Output& counted, const Names& over) {
    return x * map(
                   "Reciprocal", [](Expr sum) { return where(equal(sum, 0), 0, 1 / sum); },
                   contract({counted}, over));
}

Index whole_number(const Attributes& attributes, const std::string& name, Index absent,
                   Index least) {
    if (!attributes.has(name)) return absent;
    const double value = attributes.get<double>(name);
    if (!(value >= static_cast<double>(least) && value < 0x1p53 && value == std::floor(value)))
        throw WiringError(text(name, " must be a whole number from ", least, ", not ", value, "."));
    return static_cast<Index>(value);
}

Output normalized_in_range(const Output& x, const Attributes& attributes) {
    const Names over = attributes.names("over");
    if (!attributes.has("start") && !attributes.has("stop")) return normalized(x, x, over);
    if (over.size() != 1) throw WiringError("a range lies along one axis.");
    const Index size = x.type().axis(over[0]).size;
    const Index start = whole_number(attributes, "start", 0, 0);
    const Index stop = whole_number(attributes, "stop", size, 0);
    if (start >= stop || stop > size) {
        throw WiringError(text("the range from ", start, " to ", stop, " must hold some of the ",
                               size, " entries of axis ", quote(over[0]), ", and no others."));
    }
    const auto inside = [&](Expr value, Expr k) {
        return where(both(k >= static_cast<double>(start), k < static_cast<double>(stop)), value,
                     0);
    };
    return normalized(x, map("InRange", inside, x, flat_positions(x, over)), over);
}

/// The band holds the elements with |row - column| < diagonals.
Output renormalized(const Output& matrix, const Output& scale, const Names& rows, Index diagonals,
                    bool scales_band) {
    axes_named(matrix, primed(rows));
    Output band = unit_matrix(matrix, rows);
    if (diagonals > 1) {
        const Output row = flat_positions(matrix, rows);
        band = map(
            "Band", [&](Expr i, Expr j) { return abs(i - j) < static_cast<double>(diagonals); },
            row, rename(row, rows, primed(rows)));
    }
    const Output on = map(
        "Diagonal", [](Expr x, Expr in) { return where(in, x, 0); }, matrix, band);
    const Output off = map(
        "OffDiagonal", [](Expr x, Expr in) { return where(in, 0, x); }, matrix, band);
    const Output scaled = scales_band ? on * scale + off : on + off * scale;
    return normalized(scaled, scaled, rows);
}

/// The inputs are weights and arrays in turn. A map takes eight pairs, so that a kernel's
/// arguments stay few however many terms there are.
Output weighted_sum(const Outputs& in) {
    Output total;
    for (auto first = in.begin(); first != in.end();) {
        const auto last = first + std::min<Index>(16, in.end() - first);
        total = plus(total, map("Terms", Outputs(first, last), [](const Exprs& x) {
                         Expr sum = x[0] * x[1];
                         for (std::size_t k = 2; k < x.size(); k += 2) sum = sum + x[k] * x[k + 1];
                         return Exprs{sum};
                     }));
        first = last;
    }
    return total;
}

const Axes square = {{"i", 4}, {"i'", 4}};

const Registration sum("Sum", "The sum of x over some axes", {"over"},
                       [](const Attributes& attributes) {
                           return std::make_shared<Contract>(1, attributes.names("over"), "Sum");
                       },
                       {{{{{{"i", 5}, {"j", 3}, {"k", 4}}}}, {{"over", Names{"i", "k"}}}},
                        {{{{{"i", 3000}}}}, {{"over", "i"}}}});

const Registration contraction(
    "Contract", "The product of the operands, summed over some axes", {"operands", "over"},
    [](const Attributes& attributes) {
        const double count = attributes.has("operands") ? attributes.get<double>("operands") : 2;
        if (!(count >= 1 && count <= 16)) throw WiringError("it takes from 1 to 16 operands.");
        return std::make_shared<Contract>(static_cast<std::size_t>(count),
                                          attributes.names("over"));
    },
    {{{{{{"i", 5}, {"j", 3}}}, {{{"j", 3}, {"k", 4}}}, {{{"k", 4}}}},
      {{"operands", 3.0}, {"over", Names{"j", "k"}}}},
     {{{{{"i", 17}, {"j", 19}}}, {{{"k", 18}, {"j", 19}}}}, {{"over", "j"}}}});

const Registration matrix_times_vector(
    "MatVec", "A square matrix applied along an axis of x", {"over"},
    [](const Attributes& attributes) {
        return composite("MatVec", {"matrix", "x"}, {"result"},
                         [rows = attributes.names("over")](const Outputs& in) {
                             return Outputs{matvec(in[0], in[1], rows)};
                         });
    },
    {{{{square}, {{{"j", 3}, {"i", 4}}}}, {{"over", "i"}}}});

const Registration matrix_product("MatMul", "The product of two square matrices", {"over"},
                                  [](const Attributes& attributes) {
                                      return composite(
                                          "MatMul", {"a", "b"}, {"result"},
                                          [rows = attributes.names("over")](const Outputs& in) {
                                              return Outputs{matmul(in[0], in[1], rows)};
                                          });
                                  },
                                  {{{{square}, {square}}, {{"over", "i"}}}});

const Registration weighted_sums(
    "WeightedSum", "weight0 x0 + weight1 x1 + ...", {"terms"},
    [](const Attributes& attributes) {
        const Index terms = whole_number(attributes, "terms", 2, 1);
        if (terms > 100000) throw WiringError("it takes 100000 terms at most. Give them an axis.");
        Names inputs;
        for (Index k = 0; k < terms; ++k)
            inputs.insert(inputs.end(), {text("weight", k), text("x", k)});
        return composite("WeightedSum", inputs, {"result"},
                         [](const Outputs& in) { return Outputs{weighted_sum(in)}; });
    },
    {{.inputs = {{}, {{{"i", 5}}}, {{{"j", 3}}}, {{{"i", 5}}}}}});

const Registration normalize(
    "Normalize", "x over its sum along some axes, or along a range of one; zero where that is zero",
    {"over", "start", "stop"},
    [](const Attributes& attributes) {
        return composite("Normalize", {"x"}, {"result"}, [attributes](const Outputs& in) {
            return Outputs{normalized_in_range(in[0], attributes)};
        });
    },
    {{{{{{"i", 5}, {"j", 3}}}}, {{"over", "i"}}},
     {{{{{"i", 5}, {"j", 3}}}}, {{"over", "i"}, {"start", 1.0}, {"stop", 3.0}}}});

const Registration renormalize_diagonal(
    "RenormalizeDiag",
    "A matrix with its central diagonals or the rest scaled, and then its columns normalised",
    {"over", "diagonals", "scaled"},
    [](const Attributes& attributes) {
        return composite("RenormalizeDiag", {"matrix", "scale"}, {"result"},
                         [rows = attributes.names("over"),
                          diagonals = whole_number(attributes, "diagonals", 1, 1),
                          band = attributes.choice("scaled", {"rest", "diagonals"}) ==
                                 "diagonals"](const Outputs& in) {
                             return Outputs{renormalized(in[0], in[1], rows, diagonals, band)};
                         });
    },
    {{{{square}, {{{"j", 3}}}}, {{"over", "i"}}},
     {{{square}, {}}, {{"over", "i"}, {"diagonals", 2.0}, {"scaled", "diagonals"}}}});

}  // namespace

Axes axes_named(const Output& like, const Names& names) {
    Axes axes;
    for (const auto& name : names) axes.push_back(like.type().axis(name));
    return axes;
}

Output flat_positions(const Output& like, const Names& names) {
    const Axes axes = axes_named(like, names);
    std::vector<double> values(element_count(axes));
    std::iota(values.begin(), values.end(), 0.0);
    return constant(values, axes);
}

Output unit_matrix(const Output& like, const Names& rows) {
    return identity(axes_named(like, rows), primed(rows));
}

Output flipped(const Output& matrix, const Names& rows) {
    Names sides = rows;
    Names swapped = primed(rows);
    sides.insert(sides.end(), swapped.begin(), swapped.end());
    swapped.insert(swapped.end(), rows.begin(), rows.end());
    return rename(matrix, sides, swapped);
}

Output require_symmetric(const Output& matrix, const Names& rows) {
    const Output other = flipped(matrix, rows);
    const Output own = diagonal(matrix, rows);
    const Output symmetric = map(
        "IsSymmetric",
        [](Expr a, Expr b, Expr row, Expr column) {
            return abs(a - b) <= 1e-6 * sqrt(abs(row * column));
        },
        matrix, other, own, rename(own, rows, primed(rows)));
    return require(matrix, symmetric,
                   text(quote(matrix.name()), " must be finite and symmetric, but is not"));
}

Output matmul(const Output& a, const Output& b, const Names& rows) {
    Names inner = rows;
    for (auto& name : inner) name = "#" + name + " inner";
    axes_named(a, rows);
    axes_named(b, primed(rows));
    const Output product =
        contract({rename(a, primed(rows), inner), rename(b, rows, inner)}, inner);
    Axes order = a.axes();
    align(order, b.axes());
    return transpose(product, names_of(order));
}

Output diagonal(const Output& matrix, const Names& rows) {
    return contract({matrix, unit_matrix(matrix, rows)}, primed(rows));
}

Output matvec(const Output& matrix, const Output& x, const Names& rows) {
    for (const auto& name : rows) {
        matrix.type().axis(name);
        matrix.type().axis(name + "'");
    }
    const Output product = contract({matrix, rename(x, rows, primed(rows))}, primed(rows));
    Names order = names_of(without(without(product.axes(), names_of(x.axes())), rows));
    for (const Axis& axis : x.axes()) order.push_back(axis.name);
    return order == names_of(product.axes()) ? product : transpose(product, order);
}

}  // namespace gna

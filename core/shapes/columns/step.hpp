#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "core/graph/registry.hpp"
#include "core/shapes/columns/device_code.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"

namespace gna {

class StepCall;

/// One run of a step. All its memory is on `device()`, and all its work is done in order.
class Work {
   public:
    explicit Work(StepCall& call);

    Device device() const { return device_; }

    /// T is the column's element, or a struct as wide as one row.
    template <class T>
    Span<const T> input(std::string_view port) {
        return as<const T>(input_memory(port, Element::of<T>()));
    }

    /// Uninitialised. Each output is asked for once in a run.
    template <class T>
    Span<T> output(std::string_view port, Index rows) {
        return as<T>(output_memory(port, rows, Element::of<T>()));
    }

    /// Of an input.
    int rows(std::string_view port) const;

    /// Valid until the step ends.
    template <class T>
    Span<T> scratch(Index count) {
        const int size = checked(count);
        return {static_cast<T*>(take(size * Index{sizeof(T)})), size};
    }

    template <class T>
    Span<T> zeros(Index count) {
        const Span<T> memory = scratch<T>(count);
        clear(memory);
        return memory;
    }

    /// To zero bytes.
    template <class T>
    void clear(Span<T> memory) {
        fill_zero(device_, memory.data, memory.size * Index{sizeof(T)});
    }

    template <class T>
    void copy(Span<const std::type_identity_t<T>> from, Span<T> to) {
        require_equal(from.size, to.size);
        copy_bytes(device_, to.data, from.data, to.size * Index{sizeof(T)});
    }

    /// `functor(i)`, or `functor(i, atomics)` if it takes that, for each i below `count`. Where
    /// an item is much work, `static constexpr int grain` says how few repay a CPU thread.
    template <class Functor>
    void each(Index count, const Functor& functor) {
        const int items = checked(count);
        if (launched(typeid(Functor), &functor, items)) return;
        int grain = machine::columns::grain;
        if constexpr (requires { Functor::grain; }) grain = Functor::grain;
        if (!is_worth_threads(items, grain)) return run_items<false>(functor, 0, items);
        share_out(items, grain, [&](int from, int to) { run_items<true>(functor, from, to); });
    }

    /// Counts become offsets, in place. The last entry is ignored and receives the total, which
    /// `scan` returns. `scan_only` spares the host waiting for it, and so is for totals that are
    /// known to fit an int.
    int scan(Span<int> counts);
    void scan_only(Span<int> counts);

    /// Fills `group` with the group that each row belongs to.
    void expand(Span<const int> offsets, Span<int> group);

    /// Fills `positions` with 0, 1, 2, ...
    void enumerate(Span<int> positions);

    /// The positions of the entries that are not 0, in order, in scratch memory.
    Span<int> compact(Span<const int> keep);

    /// Stable, in place, by the lowest `bits` bits of the keys.
    void sort(Span<unsigned long long> keys, Span<int> values, int bits);

    /// Labels each vertex with the lowest one that edges connect it to.
    void components(Span<const int> first, Span<const int> second, Span<int> labels);

    /// One number for the host, such as a length or the first row at fault. It waits.
    int fetch(Span<const int> memory, int position);

   private:
    struct Element {
        enum class Kind : std::uint8_t { floating, integer, row } kind;
        Index bytes;

        template <class T>
        static Element of() {
            return {std::is_floating_point_v<T> ? Kind::floating
                    : std::is_integral_v<T>     ? Kind::integer
                                                : Kind::row,
                    sizeof(T)};
        }
        int count_in(const Type& type, Index elements, std::string_view port) const;
    };
    struct Memory {
        void* data;
        int size;
    };

    template <class T>
    static Span<T> as(Memory memory) {
        return {static_cast<T*>(memory.data), memory.size};
    }

    /// On a copy of the functor, which no store can alias, so that its fields stay in registers.
    template <bool concurrent, class Functor>
#ifndef __SANITIZE_ADDRESS__  // where it would take ten times as long to compile
    [[gnu::flatten]]
#endif
    static void
    run_items(const Functor& given, int from, int to) {
        const Functor functor = given;
        for (int i = from; i < to; ++i) run_item(functor, i, Atomics{concurrent});
    }

    static int checked(Index count);
    static void require_equal(int size, int other);
    static bool is_worth_threads(int items, int grain);
    static void share_out(int items, int grain, const std::function<void(int, int)>& run);

    Memory input_memory(std::string_view port, Element element);
    Memory output_memory(std::string_view port, Index rows, Element element);
    void* take(Index bytes);

    /// False on the CPU.
    bool launched(const std::type_info& type, const void* functor, int items);

    StepCall& call_;
    Device device_;
};

struct Port {
    std::string name;
    DType dtype;

    /// Open; empty for a single row. The name is the step's own: an input may have any axis first,
    /// a fixed one too, and the outputs that share its name here take that axis's name.
    std::string axis = {};

    Names fields = {};  ///< if any: a row is one number for each, on a fixed axis, innermost
    Axes row = {};      ///< in place of `fields`: the fixed axes of a row

    /// For whatever `column` is, on `axis` if it is open.
    static Port like(std::string name, const Type& column, std::string axis);
};

/// A transformation on tables, with one `run` for both devices. Several threads may be in `run` at
/// once. It may throw EvaluationError, or RowError with the axis of a port.
struct StepDefinition {
    std::string kind;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
    DeviceCode code;  ///< `device_code<FunctorA, FunctorB>(text of their header)`
    std::function<void(Work&)> run;
};

TransformationPtr step(StepDefinition definition);

/// That of a step, and otherwise null.
const StepDefinition* definition_of_step(const Transformation& transformation);

}  // namespace gna

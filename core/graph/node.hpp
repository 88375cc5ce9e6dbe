#pragma once

#include "core/graph/context.hpp"
#include "core/graph/transformation.hpp"
#include "cugna/convert.hpp"
#include "cugna/gpu_array.hpp"

namespace gna {

/// A transformation applied to inputs. It owns the outputs and recomputes them when they are read
/// after something upstream has changed. Always held by a shared pointer.
class Node : public std::enable_shared_from_this<Node> {
   public:
    /// With nothing bound yet, placed as `current_placement()` says.
    explicit Node(TransformationPtr transformation, std::string name = "");
    virtual ~Node();
    Node(const Node&) = delete;
    Node& operator=(const Node&) = delete;

    std::string name() const;
    void set_name(std::string name);
    const std::string& given_name() const { return name_; }

    /// For threads that work on behalf of the one that has claimed the graph.
    std::string name_unlocked() const;

    /// Increases with each node made.
    Index id() const { return id_; }
    static Index next_id();

    /// What the user asked for, and what the user bound to it.
    const Transformation& declared() const { return *declared_; }
    const Outputs& ports() const { return parts_.empty() ? inputs_ : ports_; }

    /// What is evaluated. For a transformation that expands, this is an alias of its parts'
    /// results.
    const TransformationPtr& transformation() const { return transformation_; }
    const Outputs& inputs() const { return inputs_; }

    /// The node whose expansion made this one, if any.
    std::shared_ptr<Node> owner() const { return owner_.lock(); }

    /// The nodes with an `origin` that have one of its outputs among their `ports`.
    std::vector<std::shared_ptr<Node>> consumers() const;

    /// How the host program made it, so that it can be stored and made again.
    struct Origin {
        std::shared_ptr<void> recipe;
        Outputs arguments;
        Placement placement = {};
    };
    Origin& origin() { return origin_; }

    /// Types are checked as soon as every input is bound to an output whose type is known.
    void bind(int input, const Output& source);

    /// Throws, naming the input that is missing, unless the node is wired.
    const Signature& signature();

    bool wired() const { return wired_; }

    Output output(int index = 0) { return {shared_from_this(), index}; }
    Outputs outputs();

    const Function& function() const { return function_; }
    void switch_function(const std::string& name);
    Device device() const { return function_.device; }
    DType precision() const { return precision_; }

    /// Whether float64 was asked for by name, so that moving the graph to float32 leaves it be.
    bool precision_is_pinned() const { return placement_.pinned && precision_ == DType::float64; }

    /// Sources whose precision gives way to that of the arrays they are combined with.
    virtual bool adopts_precision() const { return false; }

    bool derived() const { return placement_.derived; }

    /// Whether it is a constant, or computed from constants alone.
    bool steady() const { return state_->steady; }
    std::shared_ptr<Component>& component() { return component_; }

    bool is_source() const { return declared_->inputs().empty(); }
    bool tainted() const { return state_->due(); }
    Index calls() const { return state_->calls; }

    /// Evaluate now, and keep these values whatever changes upstream.
    void freeze();
    void unfreeze();

    /// Freeze at these values, one array for each output with the last axis running fastest.
    void freeze_at(const std::vector<std::span<const double>>& values);
    bool frozen() const { return state_->frozen; }

    /// How often it was frozen or thawed, and switched. Either makes a plan through it stale.
    Index freezes() const { return freezes_; }
    Index switches() const { return switches_; }

    /// The same for all nodes together.
    static Index revisions();

    /// Run again at the next read, although no input has changed.
    void taint();

    /// Run the tainted ancestors and then this node, once each.
    void evaluate();

    /// The memory behind an output, valid after `evaluate`.
    GpuArray& array(int output) {
        if (state_->unstored) store_value();
        return *storage_[output];
    }

    /// Within a catch block: throw the same kind of error with this node's name in front.
    [[noreturn]] void rethrow_with_context() const;

    /// The same for a thread without the graph's lock, which has asked for `context` beforehand.
    [[noreturn]] void rethrow_with_context(const std::string& where) const;
    std::string context() const;

   protected:
    /// Mark everything downstream as out of date.
    void taint_consumers();

   private:
    /// All that tainting and evaluating read of a node that is one operation on single numbers.
    /// States lie together in memory, where the nodes of a large graph would each miss the cache.
    struct State {
        Node* node;
        bool tainted = true;
        bool frozen = false;
        bool steady = false;
        bool evicted = false;   ///< tainted only because it gave up its memory, unlike its readers
        bool unstored = false;  ///< `value` is newer than the node's array
        Index calls = 0;
        State* only_consumer = nullptr;

        double (*function)(double, double) = nullptr;  ///< null for all other nodes
        std::array<State*, 2> operands = {};           ///< null: `number`
        double number = 0;
        double value = 0;

        bool due() const { return tainted && !frozen; }
        void compute();
    };
    struct Link {
        Node* consumer;
        State* state;
        int input;
    };
    struct Adapter {
        Conversion conversion;
        GpuArray array;
        Device device;
        const GpuArray* source = nullptr;  ///< what `array` was last converted from
        Index version = 0;
    };

    void attach(int input, const Output& source);
    void detach(int input);
    void refuse_cycle(const Output& source) const;
    bool ready() const;
    void wire();
    void join_component();
    void wire_downstream();
    GraphLock lock_with_readers();
    void revise(Index& events);
    void refuse_columns() const;
    DType common_precision() const;
    void adopt_parts(const Outputs& results, Index first_id);
    void choose_scalar_rule();
    void drop_scalar_rule();
    void store_value();
    void prepare();
    GpuArray& operand(std::size_t input);
    void fetch_inputs();
    void compute();
    Signature closed_signature();
    void run();
    bool can_be_evicted() const;
    void evict_inputs();

    State* state_;
    bool wired_ = false;
    bool prepared_ = false;
    bool view_ = false;
    bool planned_ = false;
    bool asked_for_ = false;     ///< it was read, or needed again after it was evicted
    bool long_running_ = false;  ///< other threads go on while it computes

    DType precision_ = DType::float64;
    std::optional<Index> window_;
    Outputs inputs_;
    std::vector<Link> consumers_;
    std::unique_ptr<Call> call_;
    std::vector<GpuArray> arrays_;
    std::vector<GpuArray*> storage_;                  ///< `arrays_`, or what a view looks at
    std::vector<std::unique_ptr<Adapter>> adapters_;  ///< for inputs that need converting
    ColumnCall* column_call_ = nullptr;               ///< `call_`, if it is one
    std::vector<GpuArray*> input_arrays_;             ///< for that
    std::vector<const void*> input_memory_;
    std::vector<void*> output_memory_;
    Function function_;

    Index id_;
    Index freezes_ = 0;
    Index switches_ = 0;
    std::string name_;
    TransformationPtr declared_;
    TransformationPtr transformation_;
    Placement placement_;
    Signature signature_;
    std::vector<std::size_t> link_positions_;  ///< of this node in each input's `consumers_`
    Outputs ports_;
    std::vector<Node*> parts_;
    std::weak_ptr<Node> owner_;
    Origin origin_;
    std::shared_ptr<Component> component_;
};

/// Wire a new node, all at once; or for complex inputs, what its `ComplexRule` puts in its place.
Outputs apply_all(TransformationPtr transformation, const Outputs& inputs, std::string name = "");

template <class Kind, class... Attributes>
Output apply(const Outputs& inputs, Attributes&&... attributes) {
    return apply_all(std::make_shared<Kind>(std::forward<Attributes>(attributes)...), inputs)[0];
}

}  // namespace gna

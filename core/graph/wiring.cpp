// How a Node is connected, typed and taken apart.

#include <algorithm>
#include <atomic>
#include <memory_resource>
#include <unordered_set>
#include <utility>

#include "core/graph/node.hpp"
#include "cugna/immortal.hpp"

namespace gna {
namespace {

std::atomic<Index> nodes_made = 0;
std::atomic<Index> nodes_revised = 0;

std::pmr::polymorphic_allocator<> states() {
    return &immortal<std::pmr::synchronized_pool_resource>();
}

Function default_function(const Transformation& transformation, Device device) {
    const auto functions = transformation.functions();
    const auto suited = std::ranges::find(functions, device, &Function::device);
    return suited == functions.end() ? functions.at(0) : *suited;
}

/// An error that already names the node at fault.
struct NamedWiringError : WiringError {
    NamedWiringError(const std::string& message, std::string why)
        : WiringError(message), cause(std::move(why)) {}
    std::string cause;
};

/// Nodes are also destroyed because memory has run out. What the queue cannot take is then released
/// at once, which makes room.
void hand_over(Outputs& held, Outputs& queue) noexcept {
    if (queue.empty()) return queue.swap(held);
    try {
        std::ranges::move(held, std::back_inserter(queue));
    } catch (const std::bad_alloc&) {
        held.clear();
    }
}

}  // namespace

Node::Node(TransformationPtr transformation, std::string name)
    : state_(states().new_object<State>(State{this})),
      inputs_(transformation->inputs().size()),
      function_(default_function(*transformation, current_placement().device)),
      id_(nodes_made++),
      name_(std::move(name)),
      declared_(transformation),
      transformation_(std::move(transformation)),
      placement_(current_placement()),
      link_positions_(inputs_.size()) {}

Node::~Node() {
    const GraphLock lock;
    // The outermost destructor releases the ancestors one by one: a long chain would otherwise
    // overflow the stack.
    thread_local Outputs* orphans = nullptr;
    Outputs own;
    Outputs& queue = orphans ? *orphans : own;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
        if (inputs_[i]) detach(i);
    }
    for (Outputs* held : {&inputs_, &ports_, &origin_.arguments}) hand_over(*held, queue);
    states().delete_object(state_);
    if (orphans) return;
    orphans = &own;
    while (!own.empty()) {
        const Output last = std::move(own.back());
        own.pop_back();
    }
    orphans = nullptr;
}

Index Node::next_id() { return nodes_made; }
Index Node::revisions() { return nodes_revised; }

void Node::revise(Index& events) {
    ++events;
    ++nodes_revised;
}

// The readers of a steady node may be in any graph.
GraphLock Node::lock_with_readers() {
    const auto is_shared = [&] {
        const GraphLock lock;
        return steady() && !consumers_.empty();
    };
    return is_shared() ? GraphLock(GraphLock::Scope::everything) : GraphLock(*this);
}

std::string Node::name() const {
    const GraphLock lock;
    return name_unlocked();
}

std::string Node::name_unlocked() const {
    if (!name_.empty()) return name_;
    if (const auto whole = owner()) return whole->name_unlocked() + "/" + declared_->kind();
    return declared_->kind() + "#" + std::to_string(id_);
}

void Node::set_name(std::string name) {
    const GraphLock lock(*this);
    name_ = std::move(name);
}

Outputs Node::outputs() {
    Outputs all;
    for (int i = 0; i < std::ssize(declared_->outputs()); ++i) all.push_back(output(i));
    return all;
}

std::vector<std::shared_ptr<Node>> Node::consumers() const {
    const GraphLock lock;
    std::vector<std::shared_ptr<Node>> found;
    std::unordered_set<const Node*> seen = {this};
    for (const Link& link : consumers_) {
        auto node = link.consumer->weak_from_this().lock();
        while (node && node->owner()) node = node->owner();
        // What no program made belongs to a plan or a rewrite.
        if (!node || !node->origin_.recipe) continue;
        if (seen.insert(node.get()).second) found.push_back(node);
    }
    return found;
}

void Node::attach(int input, const Output& source) {
    auto& links = source.node().consumers_;
    link_positions_[input] = links.size();
    links.push_back({this, state_, input});
    source.node().state_->only_consumer = links.size() == 1 ? state_ : nullptr;
    inputs_[input] = source;
}

void Node::detach(int input) {
    auto& links = inputs_[input].node().consumers_;
    const Link last = links.back();
    last.consumer->link_positions_[last.input] = link_positions_[input];
    links[link_positions_[input]] = last;
    links.pop_back();
    inputs_[input].node().state_->only_consumer = links.size() == 1 ? links[0].state : nullptr;
}

void Node::refuse_cycle(const Output& source) const {
    std::vector<const Node*> open = {&source.node()};
    std::unordered_set<const Node*> seen;
    while (!open.empty()) {
        const Node* node = open.back();
        open.pop_back();
        if (node == this) {
            throw WiringError(text("Binding ", quote(source.name()), " to node ", quote(name()),
                                   " would close a cycle: it is computed from that node."));
        }
        // A wired node has only wired ancestors, and this one is not wired yet.
        if (node->wired_ || consumers_.empty() || !seen.insert(node).second) continue;
        for (const Output& input : node->inputs_) {
            if (input) open.push_back(&input.node());
        }
    }
}

void Node::bind(int input, const Output& source) {
    const GraphLock lock;
    if (wired_) {
        throw WiringError(text("Node ", quote(name()), ", input ",
                               quote(declared_->inputs()[input]), ": already bound to ",
                               quote(ports()[input].name()),
                               ". Use substitute for a copy with another input."));
    }
    refuse_cycle(source);
    if (inputs_[input]) detach(input);
    attach(input, source);
    if (ready()) wire_downstream();
}

bool Node::ready() const {
    return !wired_ && std::all_of(inputs_.rbegin(), inputs_.rend(),
                                  [](const Output& input) { return input && input.node().wired_; });
}

void Node::wire_downstream() {
    std::vector<Node*> open = {this};
    while (!open.empty()) {
        Node* node = open.back();
        open.pop_back();
        if (!node->ready()) continue;
        node->wire();
        for (const Link& link : node->consumers_) open.push_back(link.consumer);
    }
}

const Signature& Node::signature() {
    if (wired_) return signature_;
    const GraphLock lock;
    while (!wired_) {
        Node* node = this;
        while (!node->ready()) {
            const auto& inputs = node->inputs_;
            const auto missing = std::ranges::find_if(
                inputs, [](const Output& input) { return !input || !input.node().wired_; });
            if (!*missing) {
                throw WiringError(
                    text("Node ", quote(node->name()), ", input ",
                         quote(node->declared_->inputs()[missing - inputs.begin()]),
                         ": not bound. Connect it with source >> node.inputs[name]."));
            }
            node = &missing->node();
        }
        node->wire_downstream();
    }
    return signature_;
}

void Node::refuse_columns() const {
    if (declared_->takes_columns() && !placement_.derived) return;
    for (const Output& input : inputs_) {
        if (!input.type().is_column()) continue;
        if (placement_.derived) {
            throw WiringError(
                "it works on a table, which substitutions, derivatives, plans and fits cannot go "
                "through.");
        }
        throw WiringError(
            input.type().is_open()
                ? text("it cannot take the open axis ", quote(input.axes()[0].name),
                       ". Sum or histogram over that first, or make a constant of the .data.")
                : "it cannot take integers. Cast them with astype.");
    }
}

DType Node::common_precision() const {
    if (const auto own = transformation_->precision()) return *own;
    if (placement_.precision) return *placement_.precision;
    if (std::ranges::any_of(inputs_, [](const Output& x) { return x.type().is_column(); })) {
        // A table mixes types by nature, so the widest wins, as in NumPy.
        const auto is = [](DType dtype) {
            return [dtype](const Output& x) { return x.type().dtype == dtype; };
        };
        const auto fits = [&](const Output& x) {
            return x.node().adopts_precision() || is(DType::float32)(x) || is(DType::uint8)(x);
        };
        const bool narrow =
            std::ranges::any_of(inputs_, is(DType::float32)) && std::ranges::all_of(inputs_, fits);
        return narrow ? DType::float32 : DType::float64;
    }
    std::optional<DType> common;
    for (const Output& input : inputs_) {
        if (input.node().adopts_precision()) continue;
        if (common && *common != input.type().dtype && !transformation_->is_view()) {
            throw WiringError(
                "its inputs mix float32 and float64. Wire it within a precision scope, or cast one "
                "with astype.");
        }
        common = input.type().dtype;
    }
    return common.value_or(DType::float64);
}

void Node::join_component() {
    const auto is_steady = [](const Output& x) { return x.node().steady(); };
    const bool constant = is_source() && contains({"Number", "Constant"}, declared_->kind());
    state_->steady = is_source() ? constant : std::ranges::all_of(inputs_, is_steady);
    for (const Output& input : inputs_) {
        if (is_steady(input) == steady()) Component::join(component_, input.node().component_);
    }
    if (!component_ && !constant) component_ = std::make_shared<Component>();
}

void Node::wire() {
    const Outputs given = inputs_;
    const GraphLock lock(given);
    if (wired_) return;  // by another thread, while this one waited
    const auto explain = [&](const std::string& cause) {
        std::string message = text("Node ", quote(name()), ": ", cause);
        for (std::size_t i = 0; i < inputs_.size(); ++i) {
            message += text("\n  input ", quote(declared_->inputs()[i]), ": ",
                            to_string(inputs_[i].type().dtype), " ", to_string(inputs_[i].axes()),
                            " from ", quote(inputs_[i].name()));
        }
        return NamedWiringError(message, cause);
    };
    try {
        std::optional<PartsScope> on_parts;
        if (!placement_.derived && needs_complex_rule(inputs_)) {
            require_complex_rule(*declared_, inputs_);
            if (declared_->complex_rule().kind != ComplexRule::Kind::own) on_parts.emplace();
        }
        refuse_columns();
        precision_ = common_precision();
        placement_.pinned |= declared_->precision().has_value();
        const Index first_id = next_id();
        const PlacementScope scope(
            Placement{device(), precision_, placement_.derived, placement_.pinned});
        if (const Outputs results = declared_->expand(inputs_); !results.empty()) {
            adopt_parts(results, first_id);
        }
        std::vector<Type> types;
        for (const Output& input : inputs_) types.push_back(input.type());
        signature_ = transformation_->infer(types, precision_);
    } catch (const NamedWiringError& error) {
        throw explain(error.cause);
    } catch (const WiringError& error) {
        throw explain(error.what());
    }
    view_ = transformation_->is_view();
    planned_ = static_cast<bool>(transformation_->definition());
    for (const Type& type : signature_.outputs) arrays_.emplace_back(type.size(), type.dtype);
    for (GpuArray& array : arrays_) storage_.push_back(&array);
    window_ = transformation_->window(signature_);
    choose_scalar_rule();
    join_component();
    state_->tainted = !is_source();
    wired_ = true;
}

void Node::adopt_parts(const Outputs& results, Index first_id) {
    std::unordered_set<Node*> seen;
    for (Outputs open = results; !open.empty();) {
        Node& part = open.back().node();
        open.pop_back();
        if (part.id_ < first_id || !seen.insert(&part).second) continue;
        if (part.owner_.expired()) part.owner_ = weak_from_this();

        parts_.push_back(&part);
        open.insert(open.end(), part.inputs_.begin(), part.inputs_.end());
    }
    parts_.push_back(this);

    for (int i = 0; i < std::ssize(inputs_); ++i) detach(i);
    ports_ = std::exchange(inputs_, Outputs(results.size()));
    link_positions_.resize(results.size());
    for (int i = 0; i < std::ssize(results); ++i) attach(i, results[i]);
    transformation_ = std::make_shared<Alias>(declared_->kind(), declared_->outputs());
}

void Node::switch_function(const std::string& function) {
    const GraphLock lock = lock_with_readers();
    const auto functions = declared_->functions();
    const auto chosen = std::ranges::find(functions, function, &Function::name);
    if (chosen == functions.end()) {
        std::string known;
        for (const Function& other : functions) known += (known.empty() ? "" : ", ") + other.name;
        throw WiringError(text("Node ", quote(name()), " has no function ", quote(function),
                               ". It has: ", known, "."));
    }
    for (Node* node : parts_.empty() ? std::vector{this} : parts_) {
        const Function next =
            node == this ? *chosen : default_function(*node->declared_, chosen->device);
        if (next.name == node->function_.name || node->is_source()) continue;
        node->function_ = next;
        node->prepared_ = false;
        node->drop_scalar_rule();
        if (node->wired_ && !node->frozen()) node->choose_scalar_rule();
        node->revise(node->switches_);
        node->taint();
    }
}

Outputs apply_all(TransformationPtr transformation, const Outputs& inputs, std::string name) {
    const GraphLock lock;
    if (inputs.size() != transformation->inputs().size()) {
        throw WiringError(text(transformation->kind(), " takes ", transformation->inputs().size(),
                               " inputs, but got ", inputs.size(), "."));
    }
    const auto make = [&](const Outputs& operands) {
        const auto node = std::make_shared<Node>(std::move(transformation), std::move(name));
        for (int i = 0; i < std::ssize(operands); ++i) node->bind(i, operands[i]);
        node->signature();
        return node->outputs();
    };
    if (!needs_complex_rule(inputs)) return make(inputs);
    Outputs operands = inputs;
    const Outputs results = follow_complex_rule(*transformation, operands);
    if (results.empty()) return make(operands);
    if (!name.empty()) results[0].named(name);
    return results;
}

}  // namespace gna

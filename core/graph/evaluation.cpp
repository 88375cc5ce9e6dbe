// How a Node keeps its outputs up to date.

#include <algorithm>
#include <utility>

#include "core/graph/inspection.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/lookahead.hpp"
#include "core/graph/monitor.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

constexpr Index small_array = 1024;
/// A node with fewer operations takes about as long as handing the mutex to another thread.
constexpr double long_run_flops = 2000;
/// A smaller array is not worth the risk of computing it twice.
constexpr Index evicted_bytes = 4 << 20;

Device side_of(const GpuArray& array) {
    return array.location() == GpuArray::Location::Device ? Device::cuda : Device::cpu;
}

}  // namespace

void Node::taint_consumers() {
    static std::vector<const State*> open;  // under the graph lock
    const auto reach = [](State* consumer) {
        const bool known = std::exchange(consumer->tainted, true) && !consumer->evicted;
        consumer->evicted = false;
        if (!known && !consumer->frozen) open.push_back(consumer);
    };
    for (open.assign(1, state_); !open.empty();) {
        const State* state = open.back();
        open.pop_back();
        if (state->only_consumer) {
            reach(state->only_consumer);
        } else {
            for (const Link& link : state->node->consumers_) reach(link.state);
        }
    }
}

void Node::evaluate() {
    signature();
    const GraphLock lock(*this);
    asked_for_ = true;
    if (!tainted()) return;
    const bool monitored = monitor::active();
    std::optional<Lookahead> lookahead;
    std::vector<std::pair<State*, std::size_t>> path = {{state_, 0}};
    while (!path.empty()) {
        auto& [state, next] = path.back();
        if (next < (state->function ? state->operands.size() : state->node->inputs_.size())) {
            State* source =
                state->function ? state->operands[next] : state->node->inputs_[next].node().state_;
            ++next;
            if (!source || !source->due()) continue;
            if (source->evicted) source->node->asked_for_ = true;
            if (source->steady && !state->steady) {
                source->node->evaluate();  // under a claim of its own
            } else {
                path.emplace_back(source, 0);
            }
            continue;
        }
        if (state->calls == 0 && !lookahead && state->node->device() == Device::cuda)
            lookahead.emplace(std::vector{this});
        try {
            state->function && !monitored ? state->compute() : state->node->run();
        } catch (...) {
            state->node->rethrow_with_context();
        }
        ++state->calls;
        state->tainted = state->evicted = false;
        if (state->steady) state->node->evict_inputs();
        path.pop_back();
    }
}

// What is computed from constants never changes, so its readers need it only once.
bool Node::can_be_evicted() const {
    if (asked_for_ || is_source() || state_->tainted || state_->frozen || device() != Device::cpu ||
        signature_.outputs[0].bytes() < evicted_bytes || transformation_->needs_calling_thread())
        return false;
    return std::ranges::all_of(consumers_, [](const Link& link) {
        const State& reader = *link.state;
        const bool gone = reader.evicted && !link.consumer->asked_for_;
        return reader.steady && (gone || !(reader.tainted || link.consumer->view_));
    });
}

void Node::evict_inputs() {
    for (const Output& input : inputs_) {
        Node& node = input.node();
        if (!node.can_be_evicted()) continue;
        node.state_->tainted = node.state_->evicted = true;
        node.call_.reset();
        node.adapters_.clear();
        node.prepared_ = false;
        for (GpuArray& array : node.arrays_) array.release();
        if (node.view_) node.evict_inputs();
    }
}

void Node::State::compute() {
    const auto read = [&](const State* operand) {
        if (!operand) return number;
        if (operand->function) return operand->value;
        return *static_cast<const double*>(operand->node->array(0).read(Device::cpu));
    };
    value = function(read(operands[0]), read(operands[1]));
    unstored = true;
}

void Node::store_value() {
    *static_cast<double*>(arrays_[0].write(Device::cpu)) = state_->value;
    state_->unstored = false;
}

void Node::choose_scalar_rule() {
    const auto single = [](const Type& type) {
        return type.dtype == DType::float64 && type.size() == 1;
    };
    if (device() != Device::cpu || arrays_.size() != 1 || !single(signature_.outputs[0])) return;
    const auto rule = transformation_->scalar_rule();
    if (!rule) return;
    for (int i = 0; i < std::ssize(inputs_); ++i) {
        if (!std::ranges::count(rule->inputs, i) || inputs_[i].index() != 0 ||
            !single(inputs_[i].type()))
            return;
    }
    for (std::size_t k = 0; k < rule->inputs.size(); ++k)
        state_->operands[k] =
            rule->inputs[k] < 0 ? nullptr : inputs_[rule->inputs[k]].node().state_;
    state_->number = rule->number;
    state_->function = rule->function;
}

void Node::drop_scalar_rule() {
    if (state_->unstored) store_value();
    state_->function = nullptr;
}

void Node::prepare() {
    adapters_.clear();
    adapters_.resize(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        const Type& given = inputs_[i].type();
        const Type& wanted = signature_.inputs[i];
        if (given.same_layout(wanted)) continue;
        // On the GPU, a cast to float32 is a launch and a wait. A parameter is spared both.
        const bool on_host = inputs_[i].node().is_source() && given.size() <= small_array &&
                             inputs_[i].side() == Device::cpu;
        const Device side = on_host ? Device::cpu : device();
        adapters_[i] =
            std::make_unique<Adapter>(Adapter{conversion(side, given, wanted, given.axes),
                                              GpuArray(given.size(), wanted.dtype), side});
    }
    if (!view_ && (!window_ || dynamic_cast<const Inspection*>(transformation_.get())))
        call_ = transformation_->prepare(signature_, function_);
    column_call_ = dynamic_cast<ColumnCall*>(call_.get());
    if (column_call_) input_arrays_.resize(inputs_.size());
    long_running_ = call_ && !column_call_ && device() == Device::cpu &&
                    (planned_ || transformation_->needs_calling_thread() ||
                     transformation_->flops(signature_) >= long_run_flops);
    input_memory_.resize(inputs_.size());
    output_memory_.resize(arrays_.size());
    prepared_ = true;
}

GpuArray& Node::operand(std::size_t input) {
    GpuArray& given = inputs_[input].node().array(inputs_[input].index());
    Adapter* adapter = adapters_[input].get();
    if (!adapter) return given;
    if (adapter->source == &given && adapter->version == given.version()) return adapter->array;
    try {
        adapter->source = nullptr;
        adapter->conversion.run(given.read(adapter->device), adapter->array.write(adapter->device));
        adapter->conversion.check();
        adapter->source = &given;
        adapter->version = given.version();
    } catch (const RangeError& error) {
        throw RangeError(text("casting ", quote(inputs_[input].name()), " to float32: ",
                              error.what(), " Change its units, or wire this node in float64."));
    }
    return adapter->array;
}

void Node::fetch_inputs() {
    if (view_) {
        for (std::size_t i = 0; i < storage_.size(); ++i) storage_[i] = &operand(i);
    } else if (window_) {
        for (std::size_t i = 0; call_ && i < inputs_.size(); ++i)
            input_memory_[i] = operand(i).read(device());
        GpuArray& whole = operand(0);
        const Device side = whole.is_valid_on(device()) ? device() : side_of(whole);
        const auto memory = whole.share(side);
        const Index offset = *window_ * size_of(whole.dtype());
        arrays_[0].borrow(side, {memory, static_cast<const char*>(memory.get()) + offset});
    } else if (column_call_) {
        for (std::size_t i = 0; i < inputs_.size(); ++i)
            (input_arrays_[i] = &operand(i))->read(device());
    } else if (!planned_) {  // a plan reads its inputs itself, and only on the side that needs them
        for (std::size_t i = 0; i < inputs_.size(); ++i)
            input_memory_[i] = operand(i).read(device());
    }
}

void Node::compute() {
    if (!call_) return;
    if (column_call_) return column_call_->run_on(input_arrays_, arrays_);
    for (std::size_t i = 0; i < arrays_.size(); ++i)
        output_memory_[i] = window_ ? nullptr : arrays_[i].write(device());
    const Unlocked unlocked(long_running_);
    call_->run(input_memory_.data(), output_memory_.data());
    call_->check();
}

Signature Node::closed_signature() {
    Signature closed = signature_;
    for (std::size_t i = 0; i < input_arrays_.size(); ++i)
        closed.inputs[i] = closed.inputs[i].closed(input_arrays_[i]->size());
    for (std::size_t i = 0; i < arrays_.size(); ++i)
        closed.outputs[i] = closed.outputs[i].closed(arrays_[i].size());
    return closed;
}

void Node::run() {
    if (!monitor::active()) [[likely]] {
        if (!prepared_) prepare();
        fetch_inputs();
        compute();
    } else if (state_->function) {
        monitor::compute(*this, signature_, [&] { state_->compute(); });
    } else {
        monitor::fetch(*this, "preparing", [&] { prepared_ ? void() : prepare(); });
        monitor::fetch(*this, "the inputs of", [&] { fetch_inputs(); });
        Signature closed;
        monitor::compute(*this, column_call_ ? closed : signature_, [&] {
            compute();
            if (column_call_) closed = closed_signature();
        });
    }
}

void Node::taint() {
    const GraphLock lock = lock_with_readers();
    if (is_source()) return;
    for (Node* part : parts_) {
        if (part != this) part->taint();
    }
    state_->tainted = true;
    if (!state_->frozen) taint_consumers();
}

void Node::freeze_at(const std::vector<std::span<const double>>& values) {
    const GraphLock lock = lock_with_readers();
    const auto& types = signature().outputs;
    if (is_source() || std::ranges::any_of(types, &Type::is_column) ||
        !std::ranges::equal(values, types, {}, std::ranges::ssize, &Type::size))
        throw WiringError(text("These values do not fit node ", quote(name()), "."));
    drop_scalar_rule();
    for (std::size_t i = 0; i < types.size(); ++i) {
        rearrange(values[i].data(), types[i].row_major().as(DType::float64),
                  arrays_[i].write(Device::cpu), types[i]);
        storage_[i] = &arrays_[i];
    }
    state_->tainted = state_->frozen = true;
    revise(freezes_);
    taint_consumers();
}

void Node::freeze() {
    const GraphLock lock = lock_with_readers();
    if (state_->frozen) return;
    if (is_source()) {
        throw WiringError(
            text("Node ", quote(name()),
                 " is a source and changes only when set: there is nothing to freeze."));
    }
    evaluate();
    if (view_) {
        // What a view looks at will move on, so it takes a copy, which the views of it then share.
        for (std::size_t i = 0; i < arrays_.size(); ++i) {
            if (storage_[i] == &arrays_[i]) continue;
            const Device side = side_of(*storage_[i]);
            arrays_[i].resize(storage_[i]->size());
            copy_bytes(side, arrays_[i].write(side), storage_[i]->read(side), arrays_[i].bytes());
            storage_[i] = &arrays_[i];
        }
        for (std::vector<Node*> open = {this}; !open.empty();) {
            const Node* node = open.back();
            open.pop_back();
            for (const auto [view, state, input] : node->consumers_) {
                if (!view->view_ || state->frozen || state->tainted) continue;
                if (input >= std::ssize(view->storage_) || view->adapters_[input]) continue;
                view->storage_[input] = node->storage_[view->inputs_[input].index()];
                open.push_back(view);
            }
        }
    }
    state_->frozen = true;
    revise(freezes_);
}

void Node::unfreeze() {
    const GraphLock lock = lock_with_readers();
    if (!std::exchange(state_->frozen, false)) return;
    revise(freezes_);
    if (state_->tainted) taint_consumers();
}

std::string Node::context() const {
    const Node* named = this;
    while (named->name_.empty() && named->owner()) named = named->owner().get();
    // A worker thread fails while its caller may hold the graph's lock, and must not wait for that.
    return "Node " + quote(named->name_unlocked());
}

void Node::rethrow_with_context() const { rethrow_with_context(context()); }

void Node::rethrow_with_context(const std::string& where) const {
    try {
        throw;
    } catch (const Interrupted&) {
        throw;
    } catch (const OutOfMemory& error) {
        const Type& type = signature_.outputs[0];
        if (type.is_open()) throw OutOfMemory(text(where, ": ", error.what()));
        throw OutOfMemory(text(where, " with axes ", to_string(type.axes), ", ",
                               format_bytes(static_cast<double>(type.bytes())), ": ",
                               error.what()));
    } catch (const RowError& error) {
        throw RowError(error.axis, error.row, error.cause, where);
    } catch (const RangeError& error) {
        throw RangeError(text(where, ": ", error.what()));
    } catch (const DeviceError& error) {
        throw DeviceError(text(where, ": ", error.what()));
    } catch (const std::exception& error) {
        throw EvaluationError(text(where, ": ", error.what()));
    }
}

}  // namespace gna

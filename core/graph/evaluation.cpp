// How a Node keeps its outputs up to date.

#include <algorithm>
#include <utility>

#include "core/graph/layout.hpp"
#include "core/graph/monitor.hpp"
#include "cugna/memory.hpp"

namespace gna {
namespace {

Device side_of(const GpuArray& array) {
    return array.location() == GpuArray::Location::Device ? Device::cuda : Device::cpu;
}

}  // namespace

void Node::taint_consumers() {
    static std::vector<Node*> open;  // under the graph lock
    open.assign(1, this);
    while (!open.empty()) {
        const Node* node = open.back();
        open.pop_back();
        for (const Link& link : node->consumers_) {
            if (std::exchange(link.consumer->tainted_, true)) continue;
            if (!link.consumer->frozen_) open.push_back(link.consumer);
        }
    }
}

void Node::evaluate() {
    const GraphLock lock;
    signature();
    if (!tainted()) return;
    std::vector<std::pair<Node*, std::size_t>> path = {{this, 0}};
    while (!path.empty()) {
        auto& [node, next] = path.back();
        if (next < node->inputs_.size()) {
            Node& source = node->inputs_[next++].node();
            if (source.tainted()) path.emplace_back(&source, 0);
            continue;
        }
        try {
            node->run();
        } catch (...) {
            node->rethrow_with_context();
        }
        path.pop_back();
    }
}

void Node::prepare() {
    adapters_.clear();
    adapters_.resize(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        const Type& given = inputs_[i].type();
        const Type& wanted = signature_.inputs[i];
        if (given.same_layout(wanted)) continue;
        adapters_[i] = std::make_unique<Adapter>(Adapter{
            conversion(device(), given, wanted, given.axes), GpuArray(given.size(), wanted.dtype)});
    }
    if (!view_ && !window_) call_ = transformation_->prepare(signature_, function_);
    input_memory_.resize(inputs_.size());
    output_memory_.resize(arrays_.size());
    prepared_ = true;
}

GpuArray& Node::operand(std::size_t input) {
    GpuArray& given = inputs_[input].node().array(inputs_[input].index());
    Adapter* adapter = adapters_[input].get();
    if (!adapter) return given;
    try {
        adapter->conversion.run(given.read(device()), adapter->array.write(device()));
        adapter->conversion.check();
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
        GpuArray& whole = operand(0);
        const Device side = whole.is_valid_on(device()) ? device() : side_of(whole);
        const auto memory = whole.share(side);
        const Index offset = *window_ * size_of(whole.dtype());
        arrays_[0].borrow(side, {memory, static_cast<const char*>(memory.get()) + offset});
    } else if (!planned_) {  // a plan reads its inputs itself, and only on the side that needs them
        for (std::size_t i = 0; i < inputs_.size(); ++i)
            input_memory_[i] = operand(i).read(device());
    }
}

void Node::compute() {
    if (!call_) return;
    for (std::size_t i = 0; i < arrays_.size(); ++i) output_memory_[i] = arrays_[i].write(device());
    call_->run(input_memory_.data(), output_memory_.data());
    call_->check();
}

void Node::run() {
    if (!monitor::active()) [[likely]] {
        if (!prepared_) prepare();
        fetch_inputs();
        compute();
    } else {
        monitor::fetch(*this, "preparing", [&] { prepared_ ? void() : prepare(); });
        monitor::fetch(*this, "the inputs of", [&] { fetch_inputs(); });
        monitor::compute(*this, signature_, [&] { compute(); });
    }
    ++calls_;
    tainted_ = false;
}

void Node::taint() {
    const GraphLock lock;
    if (is_source()) return;
    for (Node* part : parts_) {
        if (part != this) part->taint();
    }
    tainted_ = true;
    if (!frozen_) taint_consumers();
}

void Node::freeze_at(const std::vector<std::span<const double>>& values) {
    const GraphLock lock;
    const auto& types = signature().outputs;
    if (is_source() || !std::ranges::equal(values, types, {}, std::ranges::ssize, &Type::size))
        throw WiringError(text("These values do not fit node ", quote(name()), "."));
    for (std::size_t i = 0; i < types.size(); ++i) {
        rearrange(values[i].data(), types[i].row_major().as(DType::float64),
                  arrays_[i].write(Device::cpu), types[i]);
        storage_[i] = &arrays_[i];
    }
    tainted_ = frozen_ = true;
    ++freezes_;
    taint_consumers();
}

void Node::freeze() {
    const GraphLock lock;
    if (frozen_) return;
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
            copy_bytes(side, arrays_[i].write(side), storage_[i]->read(side), arrays_[i].bytes());
            storage_[i] = &arrays_[i];
        }
        for (std::vector<Node*> open = {this}; !open.empty();) {
            const Node* node = open.back();
            open.pop_back();
            for (const auto [view, input] : node->consumers_) {
                if (!view->view_ || view->frozen_ || view->tainted_) continue;
                if (input >= std::ssize(view->storage_) || view->adapters_[input]) continue;
                view->storage_[input] = node->storage_[view->inputs_[input].index()];
                open.push_back(view);
            }
        }
    }
    frozen_ = true;
    ++freezes_;
}

void Node::unfreeze() {
    const GraphLock lock;
    if (!std::exchange(frozen_, false)) return;
    ++freezes_;
    if (tainted_) taint_consumers();
}

void Node::rethrow_with_context() const {
    const Node* named = this;
    while (named->name_.empty() && named->owner()) named = named->owner().get();
    const std::string where = "Node " + quote(named->name());
    try {
        throw;
    } catch (const Interrupted&) {
        throw;
    } catch (const OutOfMemory& error) {
        const Type& type = signature_.outputs[0];
        throw OutOfMemory(text(where, " with axes ", to_string(type.axes), ", ",
                               format_bytes(static_cast<double>(type.bytes())), ": ",
                               error.what()));
    } catch (const RangeError& error) {
        throw RangeError(text(where, ": ", error.what()));
    } catch (const DeviceError& error) {
        throw DeviceError(text(where, ": ", error.what()));
    } catch (const std::exception& error) {
        throw EvaluationError(text(where, ": ", error.what()));
    }
}

}  // namespace gna

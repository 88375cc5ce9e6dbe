#include "core/graph/output.hpp"

#include "core/graph/layout.hpp"
#include "core/graph/monitor.hpp"

namespace gna {

const Type& Output::type() const { return node_->signature().outputs[index_]; }

Type Output::closed_type() const {
    if (!type().is_open()) return type();
    const GraphLock lock(*node_);
    node_->evaluate();
    return type().closed(node_->array(index_).size());
}

std::string Output::name() const {
    const Names& ports = node_->declared().outputs();
    return ports.size() == 1 ? node_->name() : node_->name() + "." + ports[index_];
}

const Output& Output::named(std::string name) const {
    node_->set_name(std::move(name));
    return *this;
}

const void* Output::read(Device side) const {
    const GraphLock lock(*node_);
    node_->evaluate();
    try {
        GpuArray& array = node_->array(index_);
        if (!array.is_valid_on(side) && monitor::active())
            monitor::fetch(*node_, "reading", [&] { array.read(side); });
        return array.read(side);
    } catch (const OutOfMemory&) {
        node_->rethrow_with_context();
    }
}

std::shared_ptr<const void> Output::share(Device side) const {
    const GraphLock lock(*node_);
    read(side);
    return node_->array(index_).share(side);
}

Device Output::side() const {
    const GraphLock lock(*node_);
    node_->evaluate();
    const GpuArray& array = node_->array(index_);
    const bool written_there = array.location() == GpuArray::Location::Device;
    return written_there ? Device::cuda : Device::cpu;
}

std::vector<double> Output::values() const {
    const GraphLock lock(*node_);
    const auto memory = share();
    std::vector<double> result(node_->array(index_).size());
    if (type().is_column()) {
        for (Index k = 0; k < std::ssize(result); ++k)
            result[k] = element(memory.get(), type().dtype, k);
        return result;
    }
    rearrange(memory.get(), type(), result.data(), type().row_major().as(DType::float64));
    return result;
}

}  // namespace gna

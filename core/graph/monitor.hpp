#pragma once

#include <functional>

#include "core/graph/node.hpp"

/// Watching nodes run, for profiles and for the log.
namespace gna::monitor {

/// What one node did while a profile was taken. The parts of a composite count for the whole.
struct Record {
    std::shared_ptr<Node> node;
    Device device = Device::cpu;  ///< where it ran
    Index calls = 0;
    double seconds = 0;  ///< without the copies; on the GPU, between two events
    Index bytes = 0;     ///< read and written
    Index to_device = 0;
    Index to_host = 0;
    Index copy_bytes = 0;
    double copy_seconds = 0;
};

/// One profile at a time. The records are in the order of the nodes' first runs.
void start_profile();
std::vector<Record> stop_profile();

/// Whether work should go through the two functions below.
bool active();

/// `work` brings arrays to where `node` needs them; `purpose` says which, as in "the inputs of".
void fetch(Node& node, const char* purpose, const std::function<void()>& work);

/// `work` is one run of `node`, with that signature. A stream may run it on another device.
void compute(Node& node, const Signature& signature, const std::function<void()>& work,
             std::optional<Device> elsewhere = {});

}  // namespace gna::monitor

#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cugna/device.hpp"
#include "cugna/device_memory.hpp"
#include "cugna/kernel.hpp"

/// What cuda/ and no_cuda/ each implement, beside libraries.hpp and primitives.hpp. The build
/// links one of them.
namespace gna::backend {

DeviceInfo find_device();

/// Only where a GPU is usable.
int count_gpus();

/// Touches the GPU only when it is used.
std::shared_ptr<DeviceMemory> device_memory();

bool has_compiler();

/// All that decides the compiled code, apart from the source: version, architecture and options.
std::string compiler_identity();

/// Code that `load` accepts, for a compute capability or with 0 for the GPU at hand. Throws
/// DeviceError with the compiler's log.
std::string compile(const std::string& source, int capability = 0);

/// A module. It stays loaded, since a captured graph may outlive its Kernel.
void* load(const std::string& code);
void* find_function(void* module, const std::string& name);
void allow_shared_memory(void* function, int bytes);
void launch(void* function, LaunchShape shape, void** arguments);

std::shared_ptr<void> capture(const std::function<void()>& work);
void replay(void* executable);

}  // namespace gna::backend

#include "core/drivers/plans/chunks.hpp"

#include <algorithm>
#include <map>

#include "core/compiler/derivatives/lasting_zeros.hpp"
#include "core/compiler/rewrite.hpp"
#include "core/graph/layout.hpp"
#include "core/graph/source.hpp"
#include "core/shapes/arrays/sparse.hpp"
#include "core/shapes/arrays/views.hpp"
#include "core/shapes/lines/lines.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

/// Results of this size are written in place. Smaller ones are copied out, which lets a GPU replay
/// its graph wherever they go.
constexpr Index large_result = machine::large_array;

bool only_maps_and_lines(const DependentSubgraph& subgraph) {
    return std::ranges::all_of(subgraph.nodes(), [](const Node* node) {
        const TransformationPtr transformation = operation(*node);
        return transformation->is_view() || dynamic_cast<const Map*>(transformation.get()) ||
               dynamic_cast<const Lines*>(transformation.get()) ||
               dynamic_cast<const Require*>(transformation.get());
    });
}

/// Whether a check may meet a NaN that only a folded selection has let in.
bool checks_a_selection(const DependentSubgraph& subgraph) {
    bool selects = false;
    bool checks = false;
    for (const Node* node : subgraph.nodes()) {
        const Transformation* transformation = node->transformation().get();
        if (transformation->needs_calling_thread()) return false;
        selects |= dynamic_cast<const Lookup*>(transformation) != nullptr;
        checks |= selects && dynamic_cast<const Require*>(transformation);
    }
    return checks;
}

/// `axes`, with those that are among `sizes` taken from there.
Axes resized(Axes axes, const Axes& sizes) {
    for (Axis& axis : axes) {
        if (const Axis* other = find(sizes, axis.name)) axis = *other;
    }
    return axes;
}

}  // namespace

Index working_budget(Device device) {
    return device == Device::cpu
               ? machine::cpu::working_bytes
               : std::min(machine::gpu::working_bytes,
                          available_bytes(device) / machine::gpu::chunks_in_memory);
}

void for_each_chunk(const Schedule& schedule, Index chunks, std::size_t workers,
                    const std::function<void()>& add_worker,
                    const std::function<void(Index chunk, int worker)>& task) {
    const bool shared = schedule.device() == Device::cpu && chunks > 1 &&
                        std::ranges::none_of(schedule.steps(), [](const Schedule::Step& step) {
                            return step.transformation->needs_calling_thread();
                        });
    for (; workers < static_cast<std::size_t>(shared ? thread_count() : 1); ++workers) add_worker();
    if (shared) parallel_for(chunks, task);
    for (Index chunk = 0; !shared && chunk < chunks; ++chunk) task(chunk, 0);
}

Names axes_to_cut(const Outputs& outputs, const Outputs& vary) {
    Names names;
    for (const Output& output : outputs) {
        for (const Axis& axis : output.axes()) {
            const auto has = [&](const Output& x) { return x.type().has(axis.name); };
            if (!contains(names, axis.name) && std::ranges::any_of(vary, has))
                names.push_back(axis.name);
        }
    }
    return names;
}

struct ChunkedPlan::Worker {
    Executor executor;
    std::vector<GpuArray> inputs = {};
    std::map<std::pair<Index, std::string>, Conversion> copies = {};  ///< by array and extent
};

ChunkedPlan::ChunkedPlan(Outputs outputs, Outputs vary, FoldOptions options, AsWritten as_written)
    : outputs_(std::move(outputs)),
      vary_(std::move(vary)),
      options_(options),
      as_written_(std::move(as_written)) {
    // Looking at the fixed values does not repay itself in a single run.
    compile_within_budget(!options.careful && options.runs > 1);
}

void ChunkedPlan::compile_within_budget(bool assumes) {
    assumptions_ = assumes ? std::optional(Assumptions()) : std::nullopt;
    compile_for({});
    if (working_bytes() <= machine::plans::small_bytes) return;
    const Index budget = working_budget(device());
    const Index tolerated = machine::plans::tolerated_budgets * budget;
    Axes chunk;
    for (const Axis& axis : working_bytes() > tolerated ? divisible_axes() : Axes()) {
        chunk.push_back({axis.name, axis.size});
        // The memory is not quite proportional to the size, so each guess is tried.
        while (working_bytes() > tolerated && chunk.back().size > 1) {
            const Index before = working_bytes();
            const double share = static_cast<double>(budget) / static_cast<double>(before);
            chunk.back().size = std::max<Index>(
                1, static_cast<Index>(share * static_cast<double>(chunk.back().size)));
            compile_for(chunk);
            if (static_cast<double>(working_bytes()) >
                machine::plans::fruitless_share * static_cast<double>(before))
                break;
        }
    }
}

ChunkedPlan::~ChunkedPlan() = default;

Index ChunkedPlan::working_bytes() const {
    Index bytes = schedule_->least_bytes();
    for (std::size_t k = 0; k < outputs_.size() && chunks_ == 1; ++k)
        bytes -= schedule_->result_type(k).bytes();
    return bytes;
}

Axes ChunkedPlan::divisible_axes() const {
    const DependentSubgraph subgraph(outputs_, vary_);
    const Outputs boundary = subgraph.boundary();
    const Names shared = axes_to_cut(outputs_, vary_);
    Axes axes;
    for (const Output& output : outputs_) {
        for (const Axis& axis : output.axes()) {
            const auto has = [&](const Output& other) { return other.type().has(axis.name); };
            const auto unfit = [&](const Output& other) {
                return has(other) &&
                       (other.node().derived() || other.type().axis(axis.name).size != axis.size);
            };
            if (!find(axes, axis.name) && contains(shared, axis.name) &&
                std::ranges::none_of(boundary, unfit) && subgraph.passes(axis.name)) {
                axes.push_back(axis);
            }
        }
    }
    std::ranges::stable_sort(axes, std::greater(), &Axis::size);
    return axes;
}

void ChunkedPlan::compile_for(const Axes& chunk) {
    chunk_ = chunk;
    whole_.clear();
    chunks_ = 1;
    fed_ = vary_;
    const DependentSubgraph subgraph(outputs_, vary_);
    Outputs fixed = chunk.empty() ? Outputs() : subgraph.boundary();
    for (const Output& output : outputs_) {
        if (!subgraph.varies(output)) fixed.push_back(output);
    }
    for (const Output& output : fixed) {
        if (output.type().has_any(chunk) && !std::ranges::count(fed_, output))
            fed_.push_back(output);
    }
    for (const Axis& axis : chunk) {
        const auto holder = std::ranges::find_if(
            fed_, [&](const Output& output) { return output.type().has(axis.name); });
        whole_.push_back(holder->type().axis(axis.name));
        chunks_ *= (whole_.back().size + axis.size - 1) / axis.size;
    }
    inputs_ = fed_;
    OutputMap replacements;
    for (Output& input : inputs_) {
        if (!input.type().has_any(chunk)) continue;
        Output& piece = replacements[input] =
            placeholder(Type(input.type().dtype, resized(input.axes(), chunk)), input.name());
        input = piece;
    }
    FoldOptions options = options_;
    options.runs *= static_cast<double>(chunks_);
    // Fixed nodes are left alone: one may sum an array whole that the others read in chunks.
    const Outputs piece = rewrite(outputs_, subgraph.nodes(), replacements);
    options.detaches_checks = true;
    guard_ = {};
    for (const auto& [whole, part] : replacements) guard_.add_piece(part, whole);
    if (!options.careful) options.guard = &guard_;
    if (assumptions_) options.assumptions = &assumptions_.emplace();
    schedule_ = compile(piece, inputs_, options);
    retries_errors_ = as_written_ || schedule_->results().size() > piece.size() ||
                      (!options.careful && checks_a_selection(subgraph));
    guard_.finish();
    watched_.clear();
    for (const Output& leaf : guard_.leaves())
        watched_.emplace_back(std::ranges::find(inputs_, leaf) - inputs_.begin(),
                              WatchedMagnitude());
}

// Values that have moved once may move at every call, and compiling each time would cost far more
// than the forms save.
void ChunkedPlan::drop_failed_assumptions() {
    if (!assumptions_ || assumptions_->hold()) return;
    workers_.clear();
    compile_within_budget(false);
}

bool ChunkedPlan::in_range(const Magnitudes& magnitudes) {
    return guard_.holds([&](std::size_t leaf) {
        auto& [k, watched] = watched_[leaf];
        if (k < vary_.size()) return magnitudes ? magnitudes(k) : 0;
        return watched.of(k < fed_.size() ? fed_[k] : guard_.leaves()[leaf], false);
    });
}

void ChunkedPlan::run_chunk(Index index, Worker& worker, const std::vector<const void*>& inputs,
                            const std::vector<const void*>& constants,
                            const std::vector<void*>& results) {
    // The last chunk along an axis reaches back into the one before, so that one plan serves all,
    // and writes only what is new.
    std::vector<Index> starts;
    Axes fresh = chunk_;
    for (std::size_t a = 0; a < chunk_.size(); ++a) {
        const Index count = (whole_[a].size + chunk_[a].size - 1) / chunk_[a].size;
        starts.push_back(index % count * chunk_[a].size);
        fresh[a].size = std::min(chunk_[a].size, whole_[a].size - starts[a]);
        index /= count;
    }
    const auto bytes_to = [&](const Type& type, auto position) {
        Index offset = 0;
        for (std::size_t a = 0; a < chunk_.size(); ++a)
            offset += position(a) * type.stride(chunk_[a].name);
        return offset * size_of(type.dtype);
    };
    const auto overlap = [&](std::size_t a) { return chunk_[a].size - fresh[a].size; };
    const auto copy = [&](Index array, const Type& from, const Type& to,
                          const Axes& extent) -> Conversion& {
        const std::pair key(array, chunk_.empty() ? "" : to_string(extent));
        const auto known = worker.copies.find(key);
        return known != worker.copies.end()
                   ? known->second
                   : worker.copies.emplace(key, conversion(device(), from, to, extent))
                         .first->second;
    };

    std::vector<const void*> pieces = inputs;
    for (Index k = 0; k < std::ssize(fed_); ++k) {
        if (inputs_[k] == fed_[k]) continue;
        const Type& from = fed_[k].type();
        void* piece = worker.inputs[k].write(device());
        copy(-1 - k, from, inputs_[k].type(), inputs_[k].axes())
            .run(static_cast<const char*>(inputs[k]) +
                     bytes_to(from, [&](std::size_t a) { return starts[a] - overlap(a); }),
                 piece);
        pieces[k] = piece;
    }
    try {
        std::vector<void*> places(results.size());
        for (std::size_t k = 0; k < results.size() && chunks_ == 1; ++k) {
            const Type& type = outputs_[k].type();
            if (type.size() >= large_result && type.same_layout(schedule_->result_type(k)))
                places[k] = results[k];
        }
        worker.executor.run(pieces, constants, places);
        worker.executor.check();
    } catch (const EvaluationError& error) {
        std::string origin;
        for (std::size_t a = 0; a < chunk_.size(); ++a) {
            origin += text(" Entries of ", quote(chunk_[a].name), " are counted from ",
                           whole_[a].entry(starts[a] - overlap(a)), ".");
        }
        throw EvaluationError(error.what() + origin);
    }
    for (Index k = 0; k < std::ssize(outputs_); ++k) {
        const Type& from = schedule_->result_type(k);
        const Type& to = outputs_[k].type();
        bool repeated = false;
        for (std::size_t a = 0; a < chunk_.size(); ++a)
            repeated |= starts[a] > 0 && !to.has(chunk_[a].name);
        if (repeated || worker.executor.result(k) == results[k]) continue;
        copy(k, from, to, resized(to.axes, fresh))
            .run(static_cast<const char*>(worker.executor.result(k)) + bytes_to(from, overlap),
                 static_cast<char*>(results[k]) +
                     bytes_to(to, [&](std::size_t a) { return starts[a]; }));
    }
}

void ChunkedPlan::choose_finders() {
    const DependentSubgraph subgraph(outputs_, vary_);
    // Without a sum or a selection folding moves no NaN, and looking would cost a third more.
    const bool elementwise = only_maps_and_lines(subgraph);
    for (const Output& output : outputs_) {
        const bool spared = elementwise && output.type().size() >= large_result;
        const auto kind = options_.careful ? Finder::Kind::nan : Finder::Kind::not_finite;
        finders_.push_back(spared ? nullptr
                                  : std::make_unique<Finder>(kind, output.type(), device()));
    }
}

bool ChunkedPlan::run(const std::vector<const void*>& inputs, const std::vector<void*>& results,
                      const Magnitudes& magnitudes) {
    const auto add_worker = [&] {
        Worker& worker =
            *workers_.emplace_back(std::make_unique<Worker>(Worker{Executor(schedule_)}));
        for (const Output& input : inputs_)
            worker.inputs.emplace_back(input.type().size(), input.type().dtype);
    };
    drop_failed_assumptions();
    if (!in_range(magnitudes)) return careful().run(inputs, results);
    if (finders_.empty()) choose_finders();
    std::vector<const void*> all = inputs;
    for (std::size_t k = vary_.size(); k < fed_.size(); ++k) all.push_back(fed_[k].read(device()));
    const std::vector<const void*> constants = schedule_->constants();
    const auto task = [&](Index index, int worker) {
        if (worker == 0 && index > 0) poll_interrupt();
        run_chunk(index, *workers_[worker], all, constants, results);
    };
    try {
        for_each_chunk(*schedule_, chunks_, workers_.size(), add_worker, task);
    } catch (const EvaluationError&) {
        if (!retries_errors_) throw;
        return careful().run(inputs, results);  // which names the element
    }

    bool suspect = false;
    for (std::size_t k = 0; k < finders_.size(); ++k) {
        if (finders_[k]) finders_[k]->run(results[k]);
    }
    for (const auto& finder : finders_) suspect |= finder && finder->found().has_value();
    return suspect && (options_.careful || careful().run(inputs, results));
}

ChunkedPlan& ChunkedPlan::careful() {
    if (!careful_) {
        // Before it is cut into chunks, which would hide what lies behind the arrays that are fed.
        Outputs outputs = with_lasting_zeros(as_written_ ? as_written_() : outputs_, vary_);
        for (std::size_t k = 0; k < outputs.size(); ++k) {
            const Type& type = outputs_[k].type();
            const PlacementScope scope(Placement{device(), type.dtype, true});
            outputs[k] = arrange(outputs[k], type);
        }
        careful_ = std::make_unique<ChunkedPlan>(outputs, vary_,
                                                 FoldOptions{device(), options_.runs, true});
    }
    return *careful_;
}

void ChunkedPlan::release() {
    for (const auto& worker : workers_) worker->executor.release();
    if (careful_) careful_->release();
}

std::string ChunkedPlan::explain() const {
    const std::size_t launches = workers_.empty() ? 0 : workers_[0]->executor.launches();
    const bool merged = launches > 0 && launches < schedule_->steps().size();
    return schedule_->explain() +
           (merged ? text("\nLike steps are merged, into ", launches, " in all") : "") +
           (chunks_ > 1 ? text("\n", chunks_, " chunks of ", to_string(chunk_)) : "");
}

}  // namespace gna

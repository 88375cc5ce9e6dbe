#pragma once

// What the planner believes of the machine: every price, size and budget that chooses between
// plans. None of them changes a result beyond rounding. tests/models/test_plan_costs.py shows what
// a change does to the models' plans.
//
// The unit of cost is the time of four multiply-adds in float64. A number whose comment derives it
// from the hardware is an estimate; all others were tuned by timing the fits of docs/benchmarks.md,
// on an x86-64 core with AVX2 and on an H100. cugna lies below this file, and names the sizes of
// its copies where it makes them.

#include "cugna/types.hpp"

namespace gna::machine {

/// In a loop, by the definition of the unit.
inline constexpr double multiply_add = 0.25;
/// In a matrix product, which keeps its operands in registers.
inline constexpr double gemm_multiply_add = 0.15;
inline constexpr double gemm_terms = 8;  ///< in each of its sums, at least

/// A core multiplies and adds a vector of four in a cycle, so its unit of cost is about a cycle.
namespace cpu {

inline constexpr double step = 300;  ///< to call one step of a plan

// For each element:
inline constexpr double fused_element = 0.1;     ///< that its reader's loop is likely to compute
inline constexpr double cached_element = 0.3;    ///< read or written within the core's own cache
inline constexpr double uncached_element = 0.8;  ///< beyond that cache, or packed for a gemm
inline constexpr double summed_element = 0.6;    ///< of a sum without a product
inline constexpr double added_element = 0.2;     ///< of a term that is added to the others
inline constexpr double copied_element = 0.4;    ///< that is stored once, or moved by a gather
inline constexpr double spilled_element = 2;     ///< of an outer product that leaves the caches
inline constexpr double gathered_index = 2;
inline constexpr double scattered_index = 3;

inline constexpr double cached_elements = 1 << 16;  ///< 512 kB, a core's second-level cache
inline constexpr double spilled_elements = 2e5;     ///< 1.6 MB, half its share of the third

inline constexpr Index working_bytes = 4 << 20;  ///< of a thread's chunk of a plan
inline constexpr double filling_flops = 2e6;     ///< of a batch of fits, to hide the steps' calls
inline constexpr Index most_slots = 64;
/// Tasks in a thread's block of fits, for each slot. Slots idle only while the last tasks end.
inline constexpr Index tasks_per_slot = 16;

}  // namespace cpu

/// An H100 does 1.7e13 multiply-adds a second outside its tensor cores, so the unit is 0.24 ps.
namespace gpu {

inline constexpr double step = 1e7;  ///< 2.4 us, for a small kernel within a CUDA graph

// For each element:
inline constexpr double uncached_element = 11;  ///< 8 bytes at 2.9 TB/s
inline constexpr double cached_element = 5;     ///< from the second-level cache
inline constexpr double shared_use = 0.2;       ///< that the threads of a warp read together
inline constexpr double scattered_index = 200;  ///< sorted, or added to a warp's own histogram

inline constexpr double cached_elements = 2e6;  ///< 16 MB, a third of the second-level cache
/// A varying operand of more elements is read again from that cache, up to so many times.
inline constexpr double reread_elements = 1e5, most_rereads = 8;
/// A sum of more elements is left whole, since each of its terms would take registers.
inline constexpr double unopened_elements = 1e7;

inline constexpr double accumulators = 32;  ///< sums that a thread keeps in registers
inline constexpr double gemm_tile = 32;     ///< a matrix product pays for a side of at least this
inline constexpr int scatter_launches = 2;  ///< beyond the one of any step

/// Fixed work on smaller arrays stays on the CPU, since a kernel would be compiled for one use.
inline constexpr Index fixed_work_elements = 1 << 22;
/// From here on, a writer takes its reader's layout and spares a conversion.
inline constexpr Index converted_elements = 1 << 18;
/// From here on, a fixed array is laid out for a warp, if so many threads share it.
inline constexpr Index relaid_elements = 1 << 14, relaid_threads = 128;
/// From here on, a loop takes in the small sum that follows it, for up to this factor more work.
inline constexpr Index lengthened_loop = 1 << 23, lengthened_work = 9;

inline constexpr double branch_flops = 3e3;  ///< a step with fewer does not repay a graph's branch
/// Up to here, and to a sixteenth of the free memory, steps get buffers of their own, and overlap.
inline constexpr double overlapping_bytes = 256 << 20, overlapping_share = 1.0 / 16;

/// Of a chunk. The free memory must hold so many chunks, which leaves room for their results.
inline constexpr Index working_bytes = Index{2} << 30, chunks_in_memory = 4;
inline constexpr double filling_flops = 2e11;  ///< of a batch of fits: some milliseconds
inline constexpr Index most_slots = 32768;
inline constexpr Index task_bytes = 64 << 20;  ///< of the fits that go up and down in one copy
/// A plan for a batch of fits is unlike that for one, and is best with at least so many slots.
inline constexpr Index least_slots = 256;
/// From here on, a block's last slow fits move to a plan with fewer slots.
inline constexpr Index handing_on_slots = 4 * least_slots;
/// Fits from one start get a plan for their first evaluation if that has so many flops in all, a
/// quarter of a second, and if the plan has no more than this share of them.
inline constexpr double shared_start_flops = 5e12, shared_start_share = 0.6;

/// In the flops of a core that factorises a lone fit's matrix: fetching and copying one of its
/// entries, and an evaluation without that, of about 0.15 ms.
inline constexpr double downloaded_flops = 50, round_trip_flops = 3e6;

/// Up to so many fits leave threads to spare, so each element of a search gets several.
inline constexpr Index few_slots = 1024;
inline constexpr int threads_per_element = 4;
/// Of a search, in shared memory: the 48 kB that every CUDA device gives a block, less its sums.
inline constexpr Index search_shared_bytes = 46 << 10;

}  // namespace gpu

/// From so many elements on, an array is worth keeping out of memory, on either device.
inline constexpr Index large_array = 1 << 16;
/// Of a plan's buffers, in bytes: what cudaMalloc gives, and four cache lines of a CPU.
inline constexpr Index buffer_alignment = 256;

/// How often a plan is taken to run for one set of fixed values. Work on those counts for the
/// inverse of this.
namespace runs {

inline constexpr double plan = 300;    ///< some tens of fits, of about ten evaluations each
inline constexpr double batch = 1000;  ///< a further factor, for the fits of a batch

}  // namespace runs

/// How plans are called, and cut into chunks.
namespace plans {

inline constexpr std::size_t variants_kept = 4;  ///< shapes of arguments that stay compiled
/// From so many elements on, an argument is read where it lies and not copied into a variable.
inline constexpr Index large_argument = 4096;
/// The magnitude of a longer array is judged by so many of its elements.
inline constexpr Index longest_unsampled = 512, magnitude_samples = 128;

/// A plan with no more bytes of buffers fits any budget, so the device is not asked for its own.
inline constexpr Index small_bytes = 1 << 20;
/// A plan is cut once it needs so many times the budget.
inline constexpr Index tolerated_budgets = 2;
/// If shorter chunks leave more than this share of the memory, their axis is cut no further.
inline constexpr double fruitless_share = 0.75;

}  // namespace plans

/// When steps on the CPU run strip by strip along a long axis.
namespace strips {

/// Of all the arrays of one strip: those of a core's second-level cache.
inline constexpr double bytes = 8 * cpu::cached_elements;
inline constexpr double least_bytes = 4 * bytes;  ///< of the whole arrays, to gain from strips
inline constexpr Index unit = 256;                ///< entries: the shortest tile of a loop
inline constexpr Index shortest_axis = 8 * unit;
/// Elements of a sum over the axis. Adding up a larger one for each strip costs more than it saves.
inline constexpr Index largest_sum = 1 << 14;
inline constexpr Index stretches = 32;  ///< with sums of their own, for as many threads

}  // namespace strips

/// How batches of fits are planned and held.
namespace fits {

/// The plans for one statistic differ by powers of this in their slots, so that few are compiled.
inline constexpr Index slot_ratio = 16;
/// A lone fit of fewer flops takes less time than its call, so its minimum is always checked.
inline constexpr double cheap_flops = 3e5;
/// From so many elements on, a lone fit on the CPU gets its gradient by a sweep back, and not from
/// the Jacobian. Many of its evaluations then need no Jacobian.
inline constexpr Index swept_elements = 32;
/// From so many on, a search on the host keeps its factor, and leaves its loops to Eigen.
inline constexpr Index large_elements = 48;
/// It takes a `LowRank` matrix if there are so many for each bin or unconstrained element.
inline constexpr Index elements_a_row = 2;
/// An element that a bound holds costs that search one solution. A new factor of n elements costs
/// n over the first number of them, and is made anyway after the second.
inline constexpr Index elements_a_solution = 16, most_held = 64;
/// A lone fit keeps its curvature near the minimum if that spares this share of an evaluation. It
/// keeps it further away too if the curvature costs so many gradients.
inline constexpr double spared_share = 0.15, costly_curvature = 6;
/// An array of more bytes that differs from problem to problem is computed in stretches of so many.
inline constexpr Index held_bytes = Index{256} << 20, stretch_bytes = Index{128} << 20;
/// Doubles in the matrices of the minima that are checked for saddles together: 32 MB.
inline constexpr Index checked_elements = 1 << 22;

}  // namespace fits

/// When a fit takes Jacobians and its curvature as sparse, and how it solves with that.
namespace sparsity {

/// A smaller variable gets a dense sweep, whose products run as matrix products.
inline constexpr Index least_elements = 64;
/// A sparse array must be smaller than the dense one by this factor, to make up for its indices.
inline constexpr Index least_saving = 4;
/// The distinct patterns in one tangent. Each pair of them adds nodes to the curvature.
inline constexpr std::size_t most_patterns = 32;
/// Entries of the curvature before like ones are added. Planning takes 50 bytes for each.
inline constexpr double most_triplets = 3e8;
/// In the flops of a matrix product: computing and scattering one of those entries, which takes
/// about 2 ns; and, as a rule of thumb, an entry of the largest array in a dense sweep.
inline constexpr double triplet_flops = 50, swept_flops = 100;

/// Elements from which the matrix is sparse too. That search runs on the host, so a batch on a GPU
/// keeps the dense one for longer.
inline constexpr Index least_on_cpu = 128, least_on_gpu = 768;
/// Beyond this, the dense matrices of one problem take gigabytes.
inline constexpr Index most_dense = 10000;
/// A dense Cholesky factorisation does so many flops in the time of one of the sparse one's.
inline constexpr double dense_advantage = 8;
/// A sparse factorisation of more flops takes minutes, and is not tried.
inline constexpr double most_factor_flops = 3e11;
/// Conjugate gradients are tried if the factor costs as much as the least number of their steps.
inline constexpr double least_iterations = 100, most_iterations = 5000;

/// An ill-conditioned problem that has converged is looked at again with dense derivatives, if
/// those have at most so many entries: 2 GB.
inline constexpr double whitened_entries = 2.5e8;

}  // namespace sparsity

/// How large the graph of a derivative may grow.
namespace derivatives {

/// More single variables than the first number share forward sweeps, in groups of the second.
inline constexpr Index separate_sweeps = 24, sweep_width = 64;
/// A sweep back costs as much as so many forward.
inline constexpr double adjoint_in_tangents = 3.5;
/// Maps behind a choice that are differentiated with it as one formula.
inline constexpr std::size_t joined_maps = 200;
/// Further choices among those maps. With more, as in a recurrence, each choice stops at the next.
inline constexpr int joined_choices = 4;

}  // namespace derivatives

/// When a plan takes a map's faster form, which reads several fixed arrays in place of operations.
namespace map_forms {

/// Of each such array. Five of them fill a GPU's `cached_elements`, and a loop that reads more from
/// memory is slower than the formula that was written.
inline constexpr double most_elements = gpu::cached_elements / 5;
/// Of each element, over all runs: it costs about five times what one use saves.
inline constexpr double least_uses = 10;

}  // namespace map_forms

/// When a plan or a fit makes a small graph of one that a loop in Python has wired.
namespace rerolling {

/// So many like terms get an axis, however small each is: more than have sweeps of their own.
inline constexpr std::size_t many_terms = derivatives::separate_sweeps + 1;
/// Fewer get one, from the first number on, if that spares so many nodes, each a step of a plan.
inline constexpr std::size_t few_terms = 4;
inline constexpr double spared_nodes = 12;
inline constexpr double long_term = 100;  ///< nodes, as in a loop of its own: then two are enough
/// Terms that only end alike are computed together up to so many elements. Copying those into one
/// array costs about a step.
inline constexpr double copied_elements = cpu::step / cpu::copied_element;
inline constexpr double most_elements = 1 << 24;  ///< of all the terms together: 134 MB
inline constexpr std::size_t most_axes = 4;       ///< for loops within each other

/// Operations of maps in a row, sums aside, from which on they are a recurrence. Folding finds
/// nothing in such.
inline constexpr int long_chain = 16;
/// Of one formula. Its second derivative is about as long as a fused loop may be.
inline constexpr std::size_t chain_maps = 256;

}  // namespace rerolling

/// What a recurrence stores, and when its step becomes one formula. These are rules of thumb.
namespace recurrences {

/// For each element of a node that follows from slices alone: from here on it is computed for all
/// steps together. A sine is above it, and a quotient below.
inline constexpr double hoisted_flops = 10;
/// Of all such nodes: 16 MB, or 268 MB of those that lack the longest axis of the states.
inline constexpr double hoisted_elements = 1 << 21, hoisted_small_elements = 1 << 25;
/// Elements of the history that a tangent may read, 8 MB. Beyond that it carries the states too.
inline constexpr double stored_elements = 1 << 20;
/// Elements of the history for a Jacobian by one sweep back: 268 MB.
inline constexpr double reversed_history = 1 << 25;
/// An adjoint is summed after the last step if it is at most so many times larger than a state.
inline constexpr Index deferred_ratio = 16;

/// Entries of one array that are written out: the first if the other axes fill two vectors.
inline constexpr Index most_entries = 64, most_scalars = 16, vector_elements = 8;
inline constexpr int most_instructions = 12000;

inline constexpr Index shortest_tile = 64;  ///< elements; the states must stay in the cache too
inline constexpr int block_threads = 64;    ///< few, since each thread runs long

/// A loop of more additions, some milliseconds, looks for Ctrl-C once in so many steps.
inline constexpr double polled_additions = 1e7;
inline constexpr Index polled_steps = 1024;

}  // namespace recurrences

/// When a lookup at fixed indices reads a window of its table for each bin.
namespace windows {

inline constexpr Index widest = 6;  ///< entries; each costs a multiply-add at every index
/// Twice as many are allowed for up to so many indices, whose array of choices then stays cached.
inline constexpr Index cached_indices = 1 << 14;
inline constexpr Index fewest_indices = 1024;  ///< in all, to repay the further steps
inline constexpr Index indices_per_bin = 4;    ///< at least, and as many as a window has entries
inline constexpr Index per_table = 3;  ///< windows that the table must hold, for a band to pay

}  // namespace windows

/// When folding looks into an array, and when it takes it as it is. Ratios are of elements.
namespace folding {

inline constexpr int deepest = 40;  ///< sums and products that are written out within each other
inline constexpr int spare_factors = 8;  ///< of a term, left for those that opening adds
/// A fixed array is used factor by factor if it is so many times larger than each.
inline constexpr Index outer_product_ratio = 4;
/// An array that is so many times smaller than another costs next to nothing beside it.
inline constexpr double negligible_ratio = 16;
/// A sum over so many elements ends a large loop, unless it leaves no more than so many.
inline constexpr double loop_elements = 2 * large_array, few_results = 64;

/// Elements of the constants that one plan may make: 268 MB, three times what the models' take, or
/// so many times its largest fixed array.
inline constexpr double stored_elements = 1 << 25, stored_arrays = 4;
/// Beyond that, the cost of each element of a large one: more than any way around it.
inline constexpr double unwanted_element = 1000;

}  // namespace folding

/// How far the planner searches. Efforts are the planner's own time, in units of the CPU's cost.
namespace search {

/// The order of a product: 3^n / 2 splits of n factors are tried, for each form of a term.
inline constexpr std::size_t quick_factors = 6, exact_factors = 9;
inline constexpr double exact_effort = 1e7;

/// Multiplying out one value: terms tried, steps taken on no more than a hope, and factors tried.
inline constexpr int attempts = 1500, guesses = 2;
inline constexpr std::size_t candidates = 3;
inline constexpr double opening_effort = 1e4;  ///< times the square of a term's factors
inline constexpr double least_cost = 2000;     ///< beyond two steps, of a term that is opened
// As shares of a term's cost:
inline constexpr double candidate_share = 0.05;  ///< a factor that is worth a try
inline constexpr double partner_share = 0.02;    ///< the elements of a fixed factor beside it
inline constexpr double dominant_share = 0.4;    ///< a factor that is tried without a guess
inline constexpr double accepted_share = 0.97;   ///< what the opened form must stay under

/// As measured: to set up the search for one term's order, and to price one split.
inline constexpr double order_effort = 1e4, split_effort = 100;
/// The effort for one plan: 0.15 s, seven times what any of the models takes, and some for each
/// value.
inline constexpr double plan_budget = 5e8, value_budget = 2e4;
inline constexpr double batch_budgets = 10;  ///< at most, for a plan that runs more often than most
/// Once that is spent: the terms tried for each further value.
inline constexpr int hurried_attempts = 24;

/// A guess, in passes over a term's largest factor: the loss if a fixed factor is made to vary.
inline constexpr double unfolding_passes = 2;

}  // namespace search

/// How much one fused loop takes in, so that it compiles quickly and keeps to the registers.
namespace fusion {

inline constexpr Index unrolled = 8;               ///< entries of the axes written out
inline constexpr Index unrolling_elements = 1024;  ///< of a map whose loop they repay joining
/// Nodes behind one result. An oscillation through the Earth has over 2000 with its slopes, and a
/// cut through that stores a hundred arrays.
inline constexpr double chain = 3000, short_chain = 60;
inline constexpr std::size_t members = 6000, results = 48;
inline constexpr int readers = 32;      ///< of an array that is computed in a reader's loop
inline constexpr int neighbours = 200;  ///< loops that are looked at for joining one

// Unrelated small loops are worth joining for the launch alone. But where there are many, they are
// alike, and on a GPU one launch runs them side by side.
inline constexpr std::size_t unrelated = 10;
inline constexpr int many_loops = 24;

/// A sum of so many small arrays becomes a tree, with so many terms to a node.
inline constexpr std::size_t wide_sum = 24, fan_in = 32;

}  // namespace fusion

// The rest is how a single step uses a device. Where a comment gives no reason, the number is a
// rule of thumb, which only the timings of docs/benchmarks.md have checked.

/// Loops on the CPU, which run tile by tile.
namespace tiles {

/// Of all tiles in use, in a 32 kB first-level cache.
inline constexpr Index live_bytes = 20 << 10;
inline constexpr Index shortest = 256, longest = 1024;  ///< elements, where the loop has so many

// To choose the dimension along the tile, in additions:
inline constexpr double instruction_call = 40;  ///< for each instruction and tile
inline constexpr double strided_element = 5;    ///< that is not next to the one before
inline constexpr double summed_element = 0.1;   ///< breaks a tie in favour of a kept dimension

inline constexpr double thread_additions = 1e5;  ///< repay waking a thread
/// Threads split the terms of the sums if each would get fewer tiles of the results than this, and
/// if merging their partial sums, at so many additions an element, costs less than the loop.
inline constexpr Index tiles_a_thread = 4;
inline constexpr double merged_element = 50;

inline constexpr double native_operations = 2000;  ///< in a loop, repay writing its machine code

/// Elements of a loop that repay AVX-512, whose last vector is masked and slow to read back.
inline constexpr Index wide_elements = 32;

/// The entries of an outer dimension that one pass along a tile takes at most, and the additions
/// and the arrays that they may come to.
inline constexpr Index most_jammed = 8, jammed_accesses = 32;
inline constexpr double jammed_cost = 48;

}  // namespace tiles

/// Loops on a GPU. A unit is one element of the results, and a term one addend of its sum.
namespace kernels {

inline constexpr Index block_threads = 256;
inline constexpr Index busy_threads = 1 << 16;  ///< about what fills a large GPU
inline constexpr Index split_terms = 64;     ///< the fewest for a thread, where blocks share a sum
inline constexpr Index adjacent_terms = 8;   ///< from here on, neighbouring threads take them
inline constexpr double unrolled_cost = 15;  ///< additions in a term, up to which a sum is unrolled

/// Dimensions are ordered for the cache from so many adjacent units and reused elements on.
inline constexpr Index reordered_units = 128;
inline constexpr double reused_elements = 1e5;

/// From so many units on, and up to so many instructions, a thread of a map takes several units.
inline constexpr Index long_map_units = 16 * busy_threads;
inline constexpr int long_map_instructions = 64;

/// A merged kernel has to be compiled too, which fewer launches do not repay.
inline constexpr std::size_t merged_launches = 4;

}  // namespace kernels

/// Sums on a GPU whose blocks first copy their coefficients to shared memory.
namespace blocked_sums {

inline constexpr Index block_threads = 128;
inline constexpr Index fewest_units = 1 << 13, fewest_terms = 8;
inline constexpr std::size_t most_coefficients = 256;  ///< arrays
inline constexpr Index shared_bytes = 32 << 10;        ///< of the 48 kB that a block may declare

/// A thread takes up to so many units, while its formula has fewer instructions than the next, its
/// sums fit so many registers, and so many threads are left.
inline constexpr Index most_items = 4, instructions = 400, accumulators = 64,
                       busy_threads = 1 << 17;
inline constexpr double unrolled_cost = 40;  ///< additions in a thread's term

}  // namespace blocked_sums

/// Scatters on a GPU, where each warp fills a histogram of its own.
namespace scatters {

inline constexpr Index busy_warps = 1 << 13;  ///< an H100 holds 132 times 64
inline constexpr Index block_warps = 4;
inline constexpr Index shared_bytes = 48 << 10;     ///< all that a block may declare
inline constexpr Index scratch_elements = 1 << 25;  ///< of all the histograms: 256 MB in float64
inline constexpr Index fewest_rounds = 4;           ///< of 32 terms, for each histogram
inline constexpr Index long_row_rounds = 8;  ///< from here on, adjacent terms always get a warp
/// One round takes about as long as clearing and adding up so many entries.
inline constexpr double entries_a_round = 1e5;

}  // namespace scatters

/// When a contraction goes to Eigen or cuBLAS.
namespace gemm {

inline constexpr double shortest_side = 8;  ///< entries
// Multiply-adds:
inline constexpr double single_work = 4096;    ///< of a product by itself
inline constexpr double batched_work = 16384;  ///< of each product of a batch
inline constexpr double thread_work = 5e5;     ///< that repay waking a thread

/// A fixed matrix is read once for so many vectors or more. With a shorter side, copying those
/// would cost more than that spares.
inline constexpr Index shared_vectors = 3, shared_side = 32;

/// A product J^T W J takes so many rows of J at a time, and skips the columns that are 0 in them.
inline constexpr Index gram_rows = 128;
/// The columns from which half of that product is cheaper than the whole.
inline constexpr Index gram_columns = 12;

/// A thin product has at most so many columns, and so many elements in its small operand: 256 kB.
inline constexpr Index thin_side = 24, thin_elements = 1 << 15;
/// It reads so many columns of its large operand side by side, for so many tiles of 12 rows.
inline constexpr Index thin_streams = 16, thin_stretch = 48;

/// A result with sides up to this is taken as dot products, if they have so many terms. They are
/// taken so many terms at a time.
inline constexpr Index dot_side = 48, dot_terms = 128, dot_stretch = 512;

}  // namespace gemm

/// Fourier transforms and the stages around them, on strips of neighbouring lines.
namespace lines {

inline constexpr int cpu_strip = 32;            ///< lines: four cache lines of complex64 in a row
inline constexpr int prefetched_rows = 16;      ///< a processor foresees no stride beyond a page
inline constexpr Index task_samples = 1 << 16;  ///< that a CPU thread takes at a time

/// A strip for cuFFT is this part of the array, within these bytes. One that needs no scratch
/// memory may be larger.
inline constexpr Index strips_an_array = 6, smallest_strip = 16 << 20, largest_strip = 128 << 20;
inline constexpr Index strip_without_scratch = 1 << 30;

/// Four-step FFTs keep their scratch memory in the cache, which on an H100 holds 24 MB of it. Small
/// strips side by side fill the GPU best, and a single one is best at 16 MB.
inline constexpr Index cached_bytes = 24 << 20, overlapping_strip = 4 << 20,
                       single_strip = 16 << 20;
inline constexpr int shortest_four_step = 1 << 10;  ///< samples in a line
inline constexpr int longest_piece = 512;  ///< samples: a tile of 16 takes 64 kB of shared memory

/// Samples of a line whose transform, factors and inverse are one kernel. A thread holds 16.
inline constexpr int shortest_filter = 256, longest_filter = 8192;
/// The threads of a multiprocessor that its 65,536 registers must allow: 85 or 64 for each.
inline constexpr int resident_filter_threads = 768, resident_threads = 1024;

inline constexpr int most_phases = 16;  ///< shorter transforms that replace a pruned one
/// A gather first copies its lines to shared memory from so many samples on, and up to so many
/// bytes.
inline constexpr int shortest_padded = 256, padded_bytes = 40 << 10;

}  // namespace lines

/// Steps on tables, and streams of them.
namespace columns {

inline constexpr int grain = 2048;  ///< items that repay a CPU thread, unless a functor says
inline constexpr Index pieces_a_thread = 16;  ///< many, since items differ in their work
inline constexpr int block_threads = 256;     ///< on a GPU, unless a functor says

/// The bits of a digit in the CPU's radix sort, whose counters then take 8 kB of the first-level
/// cache. Fewer rows than the last do not repay clearing them, and take narrow digits.
inline constexpr int wide_digit = 11, narrow_digit = 8, wide_digit_rows = 1024;

/// From here on, an input in pinned memory is uploaded by itself, and not packed with the others.
inline constexpr Index direct_upload_bytes = 1 << 20;

}  // namespace columns

}  // namespace gna::machine

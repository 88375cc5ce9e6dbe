// A thread takes a strip of neighbouring lines, copies each into a buffer of its own, takes it
// through all the stages there, and copies the strip back.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "core/shapes/lines/line_program.hpp"
#include "core/shapes/machine.hpp"
#include "cugna/fourier.hpp"
#include "cugna/lanes.device.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

constexpr int widest = machine::lines::cpu_strip;
constexpr int block_rows = 8;

template <class T>
class OnCpu : public Call {
   public:
    explicit OnCpu(LineProgram program)
        : program_(std::move(program)),
          width_(static_cast<int>(std::min<Index>(program_.inner, widest))) {}

    void run(const void* const* inputs, void* const* outputs) override {
        std::vector<Tables> tables;
        for (const auto& stage : program_.stages) tables.push_back(stage.bound(inputs));
        const Index inner = program_.inner;
        const Index across = (inner + width_ - 1) / width_;
        const Index strips = program_.lines / inner * across;
        const Index share =
            std::max<Index>(machine::lines::task_samples / (Index{width_} * program_.longest()), 1);
        workers_.resize(std::max<std::size_t>(workers_.size(), thread_count()));
        parallel_for((strips + share - 1) / share, [&](Index task, int worker) {
            if (!workers_[worker]) workers_[worker] = std::make_unique<Worker>(program_, width_);
            for (Index s = task * share; s < std::min(strips, (task + 1) * share); ++s) {
                const Index outer = s / across, column = s % across * width_;
                run_strip(*workers_[worker], tables, outer * inner + column,
                          static_cast<int>(std::min<Index>(width_, inner - column)),
                          static_cast<const S*>(inputs[0]) +
                              outer * program_.from_length() * inner + column,
                          static_cast<S*>(outputs[0]) + outer * program_.length() * inner + column);
            }
        });
    }

    void check() override {
        if (faulty_.exchange(false) && !program_.unless_finite.empty())
            throw EvaluationError(program_.unless_finite);
    }

   private:
    using S = Sample<T>;
    using Stage = LineProgram::Stage;

    struct Worker {
        Worker(const LineProgram& program, int width) {
            // An odd number of cache lines apart, so that the lines do not compete for sets.
            const Index pitch =
                ((program.longest() + 3 * block_rows) * Index{sizeof(S)} / 64 | 1) * 64;
            memory = allocate(Device::cpu, pitch * (width + 1));
            for (int k = 0; k <= width; ++k)
                lines.push_back(reinterpret_cast<S*>(static_cast<char*>(memory.get()) + k * pitch));
            for (const Stage& stage : program.stages) {
                transforms.push_back(
                    stage.is_fourier()
                        ? std::make_unique<HostFourier>(stage.length, program.precision,
                                                        stage.kind != LineStage::Kind::fourier)
                        : nullptr);
            }
        }

        std::shared_ptr<void> memory;
        std::vector<S*> lines;  ///< the last is spare
        std::vector<std::unique_ptr<HostFourier>> transforms;
    };

    static bool resamples(const Stage& stage) { return stage.count > 0; }

    void run_strip(Worker& worker, const std::vector<Tables>& tables, Index first, int width,
                   const S* from, S* to) {
        const auto& stages = program_.stages;
        const bool while_loading = width == widest && resamples(stages[0]);
        if (while_loading) {
            load_resampled(worker.lines.data(), tables[0], from);
        } else {
            load(worker.lines.data(), width, from);
        }
        for (int l = 0; l < width; ++l) {
            for (std::size_t k = while_loading; k < stages.size(); ++k)
                run_stage(worker, k, tables[k], first + l, worker.lines[l]);
            if (!std::isfinite(worker.lines[l]->re + worker.lines[l]->im)) faulty_ = true;
        }
        store(worker.lines.data(), width, to);
    }

    void run_stage(Worker& worker, std::size_t k, const Tables& tables, Index line, S*& samples) {
        const Stage& stage = program_.stages[k];
        S*& spare = worker.lines.back();
        if (stage.resizes) return resize(samples, stage);
        const bool scales = stage.kind == LineStage::Kind::scale;
        if (stage.is_fourier()) {
            worker.transforms[k]->run(samples, spare);
        } else if (resamples(stage)) {
            resample(tables, {samples, stage.from_length}, spare, stage.length);
        } else {
            stage.loops[std::is_same_v<T, double>](
                tables, scales ? nullptr : samples, stage.from_length, scales ? samples : spare,
                stage.length, static_cast<int>(line / stage.across_stride % stage.across_size));
        }
        if (!scales) std::swap(samples, spare);
    }

    static void resize(S* samples, const Stage& stage) {
        const int begin = std::clamp(stage.lead, 0, stage.length);
        const int end = std::clamp(stage.lead + stage.from_length, begin, stage.length);
        if (stage.lead && end > begin)
            std::memmove(samples + begin, samples + (begin - stage.lead),
                         (end - begin) * sizeof(S));
        std::fill(samples, samples + begin, S{});
        std::fill(samples + end, samples + stage.length, S{});
    }

    static void resample(const Tables& tables, Line<T> in, S* to, int length) {
        const S* weight = tables.as<S>(1);
        for (int k = 0; k < length; ++k) {
            const int first = position_of(tables(0, k));
            S sum = {};
            for (int tap = 0; tap < tables.count; ++tap) sum = sum + *weight++ * in.at(first + tap);
            to[k] = sum;
        }
    }

    void prefetch(const S* from, int row, int length) const {
        if (row < 0 || row >= length) return;
        constexpr int outer_caches = 1;
        const auto* start = reinterpret_cast<const char*>(from + row * program_.inner);
        for (std::size_t at = 0; at < widest * sizeof(S); at += 64)
            __builtin_prefetch(start + at, 0, outer_caches);
        __builtin_prefetch(start + widest * sizeof(S) - 1, 0, outer_caches);
    }

    /// `fill(k, row)` gives sample k of each line. A few rows are gathered, so that each line is
    /// then written a cache line at a time.
    template <class Fill>
    static void spread(S* const* lines, int width, int length, const Fill& fill) {
        for (int first = 0; first < length; first += block_rows) {
            alignas(64) S block[block_rows][widest];
            const int rows = std::min(block_rows, length - first);
            for (int r = 0; r < rows; ++r) fill(first + r, block[r]);
            for (int l = 0; l < width; ++l) {
                S* to = lines[l] + first;
                lanes::prefetch(to + 2 * block_rows);
                // The buffers have room for a whole block at the end.
                for (int r = 0; r < block_rows; ++r) std::memcpy(to + r, &block[r][l], sizeof(S));
            }
        }
    }

    static void copy_row(S* to, const S* from, int width) {
        width == widest ? std::memcpy(to, from, widest * sizeof(S))
                        : std::memcpy(to, from, width * sizeof(S));
    }

    /// All lines of a strip share the weights, so the loops run across them.
    void load_resampled(S* const* lines, const Tables& tables, const S* from) const {
        const int from_length = program_.from_length();
        spread(lines, widest, program_.stages[0].length, [&](int k, S* sums) {
            const int first = position_of(tables(0, k));
            const S* weight = tables.as<S>(1) + Index{k} * tables.count;
            prefetch(from, first + machine::lines::prefetched_rows, from_length);
            T by_re[2 * widest] = {}, by_im[2 * widest] = {};
            for (int row = first; row < first + tables.count; ++row, ++weight) {
                if (row < 0 || row >= from_length) continue;
                const auto* parts = reinterpret_cast<const T*>(from + row * program_.inner);
                const S w = *weight;
#pragma omp simd
                for (int j = 0; j < 2 * widest; ++j) {
                    by_re[j] += w.re * parts[j];
                    by_im[j] += w.im * parts[j];
                }
            }
            for (int l = 0; l < widest; ++l) {
                sums[l].re = by_re[2 * l] - by_im[2 * l + 1];
                sums[l].im = by_re[2 * l + 1] + by_im[2 * l];
            }
        });
    }

    void load(S* const* lines, int width, const S* from) const {
        const int length = program_.from_length();
        if (program_.inner == 1) return void(std::memcpy(lines[0], from, length * sizeof(S)));
        spread(lines, width, length, [&](int k, S* row) {
            prefetch(from, k + machine::lines::prefetched_rows, length);
            copy_row(row, from + k * program_.inner, width);
        });
    }

    void store(S* const* lines, int width, S* to) const {
        const int length = program_.length();
        const auto scale = static_cast<T>(program_.scale);
        if (program_.inner == 1) {
            for (int k = 0; k < length; ++k) to[k] = lines[0][k] * scale;
            return;
        }
        for (int first = 0; first < length; first += block_rows) {
            alignas(64) S block[block_rows][widest];
            for (int l = 0; l < width; ++l) {
                const S* from = lines[l] + first;
                lanes::prefetch(from + 2 * block_rows);
                S scaled[block_rows];
                for (int r = 0; r < block_rows; ++r) scaled[r] = from[r] * scale;
                for (int r = 0; r < block_rows; ++r)
                    std::memcpy(&block[r][l], scaled + r, sizeof(S));
            }
            for (int k = first; k < std::min(first + block_rows, length); ++k) {
                prefetch(to, k + machine::lines::prefetched_rows, length);
                copy_row(to + k * program_.inner, block[k - first], width);
            }
        }
    }

    LineProgram program_;
    int width_;
    std::vector<std::unique_ptr<Worker>> workers_;
    std::atomic<bool> faulty_ = false;
};

}  // namespace

std::unique_ptr<Call> lines_on_cpu(LineProgram program) {
    if (program.precision == DType::float32)
        return std::make_unique<OnCpu<float>>(std::move(program));
    return std::make_unique<OnCpu<double>>(std::move(program));
}

}  // namespace gna

// A thread takes a strip of neighbouring lines, copies each into a buffer of its own, takes it
// through all the stages there, and copies the strip back.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "core/shapes/line_program.hpp"
#include "cugna/fourier.hpp"
#include "cugna/lanes.device.hpp"
#include "cugna/memory.hpp"
#include "cugna/threads.hpp"

namespace gna {
namespace {

constexpr int widest = 16;      // lines in a strip: two cache lines of float32 from each row
constexpr int rows_ahead = 24;  // the processor does not foresee strides beyond a page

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
        const Index share = std::max<Index>((1 << 16) / (Index{width_} * program_.longest()), 1);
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
            const Index pitch = ((program.longest() * Index{sizeof(S)} + 63) / 64 | 1) * 64;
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

    static bool resamples(const Stage& stage) { return !stage.is_fourier() && !stage.loops[0]; }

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
        const auto* start = reinterpret_cast<const char*>(from + row * program_.inner);
        for (std::size_t at = 0; at <= widest * sizeof(S); at += 64) lanes::prefetch(start + at);
    }

    /// All lines of a strip share the weights, so the loops run across them.
    void load_resampled(S* const* lines, const Tables& tables, const S* from) const {
        const int from_length = program_.from_length();
        const S* weight = tables.as<S>(1);
        for (int k = 0, length = program_.stages[0].length; k < length; ++k) {
            const int first = position_of(tables(0, k));
            prefetch(from, first + rows_ahead, from_length);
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
            S sums[widest];
            for (int l = 0; l < widest; ++l) {
                sums[l].re = by_re[2 * l] - by_im[2 * l + 1];
                sums[l].im = by_re[2 * l + 1] + by_im[2 * l];
            }
            for (int l = 0; l < widest; ++l) std::memcpy(lines[l] + k, sums + l, sizeof(S));
        }
    }

    void load(S* const* lines, int width, const S* from) const {
        const int length = program_.from_length();
        const Index inner = program_.inner;
        if (inner == 1) return void(std::memcpy(lines[0], from, length * sizeof(S)));
        for (int k = 0; k < length; ++k) {
            prefetch(from, k + rows_ahead, length);
            for (int l = 0; l < width; ++l)
                std::memcpy(lines[l] + k, from + k * inner + l, sizeof(S));
        }
    }

    void store(S* const* lines, int width, S* to) const {
        const int length = program_.length();
        const Index inner = program_.inner;
        const auto scale = static_cast<T>(program_.scale);
        if (inner == 1) {
            for (int k = 0; k < length; ++k) to[k] = lines[0][k] * scale;
            return;
        }
        for (int k = 0; k < length; ++k) {
            prefetch(to, k + rows_ahead, length);
            for (int l = 0; l < width; ++l) to[k * inner + l] = lines[l][k] * scale;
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

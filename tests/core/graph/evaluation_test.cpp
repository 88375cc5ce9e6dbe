// Lazy evaluation across devices, with host memory playing the GPU's.

#include <utility>

#include "core/shapes/arrays/views.hpp"
#include "tests/core/graph/support.hpp"
#include "tests/cugna/stand_in.hpp"

namespace gna::tests {
namespace {

const std::vector<Function> both_devices = {{"main", Device::cpu}, {"gpu", Device::cuda}};

Output doubled(const Output& x, Device device) {
    const PlacementScope scope(device);
    const auto twice = [](double a, double, const std::string&) { return 2 * a; };
    return apply<Elementwise>({x}, 1, twice, both_devices);
}

class Copies : public ::testing::Test {
   protected:
    using Counts = std::pair<Index, Index>;

    Counts up_and_down() const { return {device.uploads(), device.downloads()}; }
    Output chain(std::initializer_list<Device> devices) const {
        Output last = x;
        for (const Device side : devices) last = doubled(last, side);
        return last;
    }

    static constexpr Device cpu = Device::cpu;
    static constexpr Device gpu = Device::cuda;
    StandInDevice device;
    Output x = variable(Doubles{1, 2}, {{"i", 2}});
};

TEST_F(Copies, AGpuChainUploadsOnceAndDownloadsOnce) {
    const Output y = chain({gpu, gpu, gpu});
    EXPECT_EQ(up_and_down(), Counts(0, 0));
    EXPECT_EQ(y.values(), (Doubles{8, 16}));
    EXPECT_EQ(up_and_down(), Counts(1, 1));
    set(x, {3, 4});
    EXPECT_EQ(y.values(), (Doubles{24, 32}));
    EXPECT_EQ(up_and_down(), Counts(2, 2));
}

TEST_F(Copies, NoneForASecondReadOrForSettingTheSameValues) {
    const Output y = chain({gpu, gpu});
    y.values();
    set(x, {1, 2});
    EXPECT_EQ(y.values(), (Doubles{4, 8}));
    EXPECT_EQ(up_and_down(), Counts(1, 1));
    EXPECT_EQ(y.node().calls(), 1);
}

TEST_F(Copies, AMixedChainCopiesOnlyAtItsBoundaries) {
    EXPECT_EQ(chain({cpu, gpu, gpu, cpu, cpu, gpu, cpu}).values(), (Doubles{128, 256}));
    EXPECT_EQ(up_and_down(), Counts(2, 2));
}

TEST_F(Copies, LookingAtAGpuResultCausesNoUpload) {
    const Output middle = chain({gpu});
    EXPECT_EQ(middle.values(), (Doubles{2, 4}));
    EXPECT_EQ(doubled(middle, gpu).values(), (Doubles{4, 8}));
    EXPECT_EQ(up_and_down(), Counts(1, 2));
}

TEST_F(Copies, NoneForAViewBetweenGpuNodesEvenWhenFrozen) {
    const Output view = rename(chain({gpu}), {"i"}, {"j"});
    view.node().freeze();
    EXPECT_EQ(doubled(view, gpu).values(), (Doubles{4, 8}));
    EXPECT_EQ(up_and_down(), Counts(1, 1));
}

TEST_F(Copies, OneThatFailsLeavesTheGraphUsable) {
    const Output y = chain({gpu}).named("first");
    device.memory().copies_fail = true;
    EXPECT_TRUE(throws_with<DeviceError>("Node \"first\"", [&] { y.values(); }));
    device.memory().copies_fail = false;
    EXPECT_EQ(y.values(), (Doubles{2, 4}));
}

TEST(Evaluation, OutOfGpuMemoryNamesTheNodeAndSizeAndLeavesTheGraphUsable) {
    StandInDevice device;
    device.memory().capacity = 20000;  // two arrays, of the three
    const Output x = variable(Doubles(1000, 1), {{"i", 1000}});
    const Output first = doubled(x, Device::cuda);
    const Output second = doubled(first, Device::cuda).named("second");
    EXPECT_TRUE(throws_with<OutOfMemory>("Node \"second\" with axes (i: 1000), 8",
                                         [&] { second.values(); }));
    EXPECT_EQ(first.values(), Doubles(1000, 2));
    device.memory().capacity = 30000;
    EXPECT_EQ(second.values(), Doubles(1000, 4));
    EXPECT_EQ(first.node().calls(), 1);
}

TEST(Evaluation, ANodeSwitchesToAFunctionByName) {
    const auto rule = [](double a, double, const std::string& function) {
        return function == "series" ? 1 + a : std::exp(a);
    };
    const Output y =
        apply<Elementwise>({variable(Doubles{0.25}, {})}, 1, rule,
                           std::vector<Function>{{"main", Device::cpu}, {"series", Device::cpu}});
    const Output z = doubled(y, Device::cpu);
    EXPECT_DOUBLE_EQ(z.values()[0], 2 * std::exp(0.25));
    y.node().switch_function("series");
    EXPECT_EQ(z.values(), Doubles{2.5});
    EXPECT_TRUE(throws_with<WiringError>("main, series", [&] { y.node().switch_function("gpu"); }));
    EXPECT_FALSE(z.node().tainted());
}

/// A random graph beside a model of it, which says what each output should be and which nodes
/// may run.
class ModelledGraph {
   public:
    explicit ModelledGraph(unsigned seed) : random_(seed) {
        for (int k = 0; k < sources; ++k)
            entries_.push_back({variable(Doubles{1, 2}, {{"i", 2}}), {}, {1, 2}});
        while (std::ssize(entries_) < size) add_node();
    }

    void act() {
        const int k = sources + below(size - sources);
        Entry& entry = entries_[k];
        switch (below(10)) {
            case 0:
            case 1:
                return set_source(below(sources), {static_cast<double>(below(3)), 2});
            case 2:
                return entry.frozen ? thaw(k) : freeze(k);
            case 3:
                return switch_to(k, below(2) ? "main" : "gpu");
            case 4:
                failing_ = below(2) ? k : -1;
                return;
            default:
                read(k);
        }
    }

    void expect_no_needless_run() const {
        for (const Entry& entry : entries_) EXPECT_EQ(entry.output.node().calls(), entry.calls);
    }

   private:
    static constexpr int sources = 3;
    static constexpr int size = 16;

    struct Entry {
        Output output;
        std::vector<int> inputs;  ///< none for a source, one for a view
        Doubles held = {};        ///< by a source or a frozen node
        bool frozen = false;
        bool stale = false;
        Index calls = 0;
    };

    static double combine(int k, double a, double b) { return std::fmod(3 * a + b + k, 1009); }
    int below(int count) { return static_cast<int>(random_() % count); }

    void add_node() {
        const int k = static_cast<int>(entries_.size());
        const PlacementScope scope(below(2) ? Device::cpu : Device::cuda);
        const int a = below(k);
        const int b = below(k);
        const auto rule = [this, k](double x, double y, const std::string&) {
            if (failing_ == k) throw Error("asked to fail");
            return combine(k, x, y);
        };
        if (below(3) == 0) {
            entries_.push_back({transpose(entries_[a].output, {"i"}), {a}});
        } else {
            entries_.push_back({apply<Elementwise>({entries_[a].output, entries_[b].output}, 2,
                                                   rule, both_devices),
                                {a, b}});
        }
        entries_.back().stale = true;
    }

    Doubles fresh(int k) const {
        const Entry& entry = entries_[k];
        if (entry.frozen || entry.inputs.empty()) return entry.held;
        Doubles a = fresh(entry.inputs[0]);
        if (entry.inputs.size() == 1) return a;
        const Doubles b = fresh(entry.inputs[1]);
        return {combine(k, a[0], b[0]), combine(k, a[1], b[1])};
    }

    void changed(int source) {
        for (int k = source + 1; k < size; ++k) {
            if (std::ranges::count(entries_[k].inputs, source) == 0) continue;
            entries_[k].stale = true;
            if (!entries_[k].frozen) changed(k);
        }
    }

    /// False if it meets the failing node.
    bool bring_up_to_date(int k) {
        Entry& entry = entries_[k];
        if (!entry.stale || entry.frozen) return true;
        for (const int input : entry.inputs) {
            if (!bring_up_to_date(input)) return false;
        }
        if (k == failing_ && entry.inputs.size() == 2) return false;
        entry.stale = false;
        ++entry.calls;
        return true;
    }

    bool read(int k) {
        if (bring_up_to_date(k)) {
            EXPECT_EQ(entries_[k].output.values(), fresh(k));
            return true;
        }
        EXPECT_TRUE(throws_with<EvaluationError>(quote(entries_[failing_].output.name()),
                                                 [&] { entries_[k].output.values(); }));
        return false;
    }

    void set_source(int k, const Doubles& values) {
        set(entries_[k].output, values);
        if (std::exchange(entries_[k].held, values) != values) changed(k);
    }

    void freeze(int k) {
        Node& node = entries_[k].output.node();
        if (!bring_up_to_date(k)) {
            EXPECT_THROW(node.freeze(), EvaluationError);
            return;
        }
        node.freeze();
        entries_[k].held = fresh(k);
        entries_[k].frozen = true;
    }

    void thaw(int k) {
        entries_[k].output.node().unfreeze();
        entries_[k].frozen = false;
        if (entries_[k].stale) changed(k);
    }

    void switch_to(int k, const std::string& function) {
        Node& node = entries_[k].output.node();
        const bool same = node.function().name == function;
        node.switch_function(function);
        entries_[k].stale |= !same;
        if (!same && !entries_[k].frozen) changed(k);
    }

    std::mt19937 random_;
    std::vector<Entry> entries_;
    int failing_ = -1;
};

TEST(Evaluation, AfterAnyHistoryOutputsAreFreshAndNoNodeRanWithoutNeed) {
    const StandInDevice device;
    for (unsigned seed = 0; seed < 100; ++seed) {
        ModelledGraph graph(seed);
        for (int action = 0; action < 300; ++action) {
            graph.act();
            graph.expect_no_needless_run();
            ASSERT_FALSE(HasFailure()) << "seed " << seed << ", action " << action;
        }
    }
    EXPECT_GT(device.downloads(), 0);
}

}  // namespace
}  // namespace gna::tests

// Fits a lifetime, without Python. docs/extending.md says how to build it.

#include <cmath>
#include <cstdio>
#include <gna.hpp>

using namespace gna;

int main() try {
    const PlacementScope scope(device_info().usable ? Device::cuda : Device::cpu);

    const Axes bins = {{"time", 6}};
    const Output time = constant(std::vector<double>{0.5, 1.5, 2.5, 3.5, 4.5, 5.5}, bins);  // us
    const Output counts = variable(std::vector<double>{812, 530, 329, 215, 151, 97}, bins);

    const auto rate = parameter("rate", 1000, {.lower = {0}});
    const auto lifetime = parameter("lifetime", 1, {.lower = {0.01}});
    const auto background = parameter("background", 20, {.sigma = {5}});

    const auto decay = [](Expr t, Expr r, Expr tau) { return r * exp(-t / tau); };
    const Output expected =
        map("Decay", decay, time, rate->output(), lifetime->output()) + background->output();
    const Output statistic = wire("Poisson", {expected, counts})[0] + pulls({background});

    Minimiser minimiser(statistic, {lifetime, rate, background});
    const FitResult result = minimiser.minimise();
    const std::vector<double> errors = minimiser.covariance(result, Curvature::exact);
    std::printf("lifetime %.4f +- %.4f us, statistic %.4f\n", result.values[0],
                std::sqrt(errors[0]), result.statistic[0]);
    return result.status[0] == FitStatus::converged ? 0 : 1;
} catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}

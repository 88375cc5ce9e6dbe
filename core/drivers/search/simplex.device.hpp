#pragma once

namespace gna::newton {

/// Minimises w^T G w / 2 + e^T w over k weights that are not negative and add up to 1, by an active
/// set method (Nocedal and Wright 2006, algorithm 16.3). `w` holds the start, and then the result.
/// `work` takes k (k + 4) doubles.
template <class Team>
void minimise_on_simplex(int k, const double* gram, const double* e, double* w, double* work) {
    double* slope = work;
    double* used = slope + k;  // 1 or 0
    double* way = used + k;
    double* ones = way + k;
    double* factor = ones + k;
    Team::each(k, [&](int i) { used[i] = w[i] > 0 ? 1 : 0; });
    bool settled = false;  // whether w is the minimum over the weights that are used
    for (int round = 0; round < 4 * k + 8; ++round) {
        Team::multiply(k, gram, w, slope);
        Team::each(k, [&](int i) { slope[i] += e[i]; });
        const double level = Team::sum(k, [&](int i) { return w[i] * slope[i]; });
        if (settled) {
            const double gain =
                Team::largest(k, [&](int i) { return used[i] > 0 ? 0 : level - slope[i]; });
            if (!(gain > 1e-9 * ::fabs(level))) return;
            const double entering = Team::largest(
                k, [&](int i) { return used[i] == 0 && level - slope[i] == gain ? i : -1; });
            Team::each(k, [&](int i) { used[i] = i == entering ? 1 : used[i]; });
        }

        // A constant added to G changes nothing on the simplex, but makes G definite where the
        // gradients enclose 0, as they do at a minimum.
        const double shift = 1e-100 + Team::sum(k, [&](int i) {
                                 return w[i] * gram[i * (k + 1)] + used[i] * ::fabs(e[i]);
                             });
        Team::each_pair(k, [&](int i, int j, long long at) {
            const double element = (gram[at] + shift) * (i == j ? 1 + 1e-13 : 1);
            factor[at] = used[i] > 0 && used[j] > 0 ? element : i == j ? 1 : 0;
        });
        if (!Team::cholesky(k, factor)) return;
        Team::each(k, [&](int i) {
            way[i] = used[i] * (level - slope[i]);
            ones[i] = used[i];
        });
        Team::solve(k, factor, way);
        Team::solve(k, factor, ones);
        const double excess = Team::sum(k, [&](int i) { return way[i]; }) /
                              Team::sum(k, [&](int i) { return ones[i]; });
        Team::each(k, [&](int i) { way[i] -= excess * ones[i]; });

        const auto room = [&](int i) { return way[i] < 0 ? w[i] / -way[i] : 2.0; };
        const double share = -Team::largest(k, [&](int i) { return -room(i); });
        if (!(share > 0)) return;
        settled = share >= 1;
        Team::each(k, [&](int i) {
            const double moved = w[i] + (settled ? 1 : share) * way[i];
            w[i] = (settled || room(i) > share) && moved > 0 ? moved : 0;
            used[i] = w[i] > 0 ? 1 : 0;
        });
        const double total = Team::sum(k, [&](int i) { return w[i]; });
        Team::each(k, [&](int i) { w[i] /= total; });
    }
}

}  // namespace gna::newton

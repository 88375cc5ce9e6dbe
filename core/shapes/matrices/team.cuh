/// The threads of one block, a multiple of 32, with the interface of `HostTeam`.
struct BlockTeam {
    static bool leader() { return threadIdx.x == 0; }
    static void wait() { __syncthreads(); }

    template <class Action>
    static void each(int n, Action action) {
#pragma unroll 1
        for (int i = threadIdx.x; i < n; i += blockDim.x) action(i);
        wait();
    }

    template <class Action>
    static void each_pair(int n, Action action) {
        for (int j = threadIdx.x / 32; j < n; j += blockDim.x / 32) {
            for (int i = threadIdx.x % 32; i < n; i += 32) action(i, j, 1LL * j * n + i);
        }
        wait();
    }

    static double warp_sum(double x) {
        for (int apart = 16; apart > 0; apart /= 2) x += __shfl_xor_sync(0xffffffffU, x, apart);
        return x;
    }

    static double warp_largest(double x) {
        for (int apart = 16; apart > 0; apart /= 2)
            x = fmax(x, __shfl_xor_sync(0xffffffffU, x, apart));
        return x;
    }

    /// Gives lane k the result of warp k, or `none`. It is no template, so that all reductions of a
    /// kernel share its memory.
    static double across_warps(double own, double none) {
        __shared__ double warps[32];
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = own;
        wait();
        const double found = threadIdx.x % 32 < blockDim.x / 32 ? warps[threadIdx.x % 32] : none;
        wait();
        return found;
    }

    __attribute__((noinline)) static double total(double own, bool within_warp) {
        own = warp_sum(own);
        if (!within_warp) return warp_sum(across_warps(own, 0));
        wait();
        return own;
    }

    template <class Term>
    static double sum(int n, Term term) {
        // Each warp adds up a few terms by itself.
        const bool few = n <= 32;
        double own = 0;
#pragma unroll 1
        for (int i = few ? threadIdx.x % 32 : threadIdx.x; i < n; i += blockDim.x) own += term(i);
        return total(own, few);
    }

    template <class Term>
    static double largest(int n, Term term) {
        double own = -1e308;
        for (int i = threadIdx.x; i < n; i += blockDim.x) own = fmax(own, (double)term(i));
        return warp_largest(across_warps(warp_largest(own), -1e308));
    }

    static void multiply(int n, const double* symmetric, const double* x, double* out) {
        if (n <= 32) {
            return each(n, [&](int i) {
                double own = 0;
#pragma unroll 8
                for (int j = 0; j < n; ++j) own += symmetric[j * n + i] * x[j];
                out[i] = own;
            });
        }
        for (int j = threadIdx.x / 32; j < n; j += blockDim.x / 32) {
            const double* column = symmetric + 1LL * j * n;
            double own = 0;
#pragma unroll 6
            for (int i = threadIdx.x % 32; i < n; i += 32) own += column[i] * x[i];
            own = warp_sum(own);
            if (threadIdx.x % 32 == 0) out[j] = own;
        }
        wait();
    }

    /// Column by column, each from those before it.
    static bool cholesky(int n, double* a) {
        for (int j = 0; j < n; ++j) {
            double* column = a + 1LL * j * n;
            each(n - j, [&](int below) {
                double rest = column[j + below];
#pragma unroll 8
                for (int k = 0; k < j; ++k) rest -= a[1LL * k * n + j + below] * a[1LL * k * n + j];
                column[j + below] = rest;
            });
            const double pivot = column[j];
            wait();
            if (!(pivot > 0)) return false;
            const double scale = rsqrt(pivot);
            each(n - j, [&](int below) { column[j + below] *= scale; });
        }
        return true;
    }

    static void solve(int n, const double* factor, double* b) {
        const auto at = [&](int i, int j) { return factor[1LL * j * n + i]; };
        if (n <= 32) {  // in each warp's registers
            const int i = threadIdx.x % 32;
            const double inverse = i < n ? 1 / at(i, i) : 0;
            double own = i < n ? b[i] : 0;
            for (int j = 0; j < n; ++j) {
                const double x = __shfl_sync(0xffffffffU, own * inverse, j);
                if (i > j && i < n) own -= at(i, j) * x;
            }
            own *= inverse;
            for (int j = n - 1; j > 0; --j) {
                const double x = __shfl_sync(0xffffffffU, own * inverse, j);
                if (i < j) own -= at(j, i) * x;
            }
            wait();
            return each(n, [&](int own_place) { b[own_place] = own * inverse; });
        }
        for (int j = 0; j < n; ++j) {
            const double x = b[j] / at(j, j);
            each(n - j - 1, [&](int below) { b[j + 1 + below] -= at(j + 1 + below, j) * x; });
        }
        each(n, [&](int i) { b[i] /= at(i, i); });
        for (int j = n - 1; j > 0; --j) {
            const double x = b[j] / at(j, j);
            each(j, [&](int i) { b[i] -= at(j, i) * x; });
        }
        each(n, [&](int i) { b[i] /= at(i, i); });
    }
};

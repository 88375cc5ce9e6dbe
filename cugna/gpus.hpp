#pragma once

/// Several GPUs in one process. Each has its own memory, streams and loaded kernels, and a thread
/// works on one at a time: the first, unless it says otherwise.
namespace gna {

inline constexpr int max_cards = 16;

/// The visible GPUs of the first one's generation, which can share its kernels. 0 if none is
/// usable.
int card_count();

int current_card();

/// While it lives, this thread allocates and launches on another card. Beyond `card_count()`, the
/// numbers go round the GPUs again.
class CardScope {
   public:
    explicit CardScope(int card);
    ~CardScope();
    CardScope(const CardScope&) = delete;
    CardScope& operator=(const CardScope&) = delete;

   private:
    int outer_;
};

}  // namespace gna

#include "cugna/gpus.hpp"

#include "cugna/backend.hpp"

namespace gna {
namespace {

thread_local int card_of_thread = 0;

}  // namespace

int card_count() { return device_info().usable ? backend::count_cards() : 0; }

int current_card() { return card_of_thread; }

CardScope::CardScope(int card) : outer_(card_of_thread) {
    if (card < 0 || card >= max_cards)
        throw DeviceError("One process uses at most " + std::to_string(max_cards) + " GPUs.");
    card_of_thread = card;
}

CardScope::~CardScope() { card_of_thread = outer_; }

}  // namespace gna

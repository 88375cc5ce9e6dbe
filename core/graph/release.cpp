// gna.hpp says what this is for.

namespace gna {

int GNA_RELEASE() { return 0; }

}  // namespace gna

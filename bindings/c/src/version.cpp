#include "inlay/inlay_c.h"

const char* inlay_version() noexcept { return INLAY_VERSION; }

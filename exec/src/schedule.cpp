#include "inlay/exec/stage_timing.h"

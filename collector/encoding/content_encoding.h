#pragma once

#include "encoding/inflate.h"

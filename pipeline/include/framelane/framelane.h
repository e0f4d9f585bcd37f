// SPDX-License-Identifier: MIT
// The API for programs. GPU interop, modules and adapters have headers of their own.
#pragma once

#include <framelane/arrival.h>
#include <framelane/capture.h>
#include <framelane/catalog.h>
#include <framelane/control.h>
#include <framelane/description.h>
#include <framelane/endpoints.h>
#include <framelane/pipeline.h>
#include <framelane/pool.h>
#include <framelane/processor.h>
#include <framelane/share.h>
#include <framelane/slab.h>
#include <framelane/stages.h>

// SPDX-License-Identifier: MIT
// The whole API, apart from the OpenCL and Vulkan interop headers.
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

// SPDX-License-Identifier: MIT
// What turns the frames in a stage's inbox into calls of that stage.
#pragma once

#include "graph/inbox.h"

namespace framelane::graph {

/// The rest of the graph, as a driver sees it.
class Neighbours {
public:
    virtual ~Neighbours() = default;

    /// Sends a frame to the stages behind this one. It may wait for them.
    virtual void deliver(Frame frame) = 0;
    /// Whether this input can have no frame until the stage has taken some from another.
    virtual bool waitsForItself(int input) const = 0;
};

/// For whoever has the right to run the stage. Its errors name the stage.
class Driver {
public:
    virtual ~Driver() = default;

    /// Plans ahead of the first frame, and returns what will come out.
    virtual StreamConfig prepare(std::vector<StreamConfig> inputs) = 0;
    /// Does one step of the stage's work, and says when the next is due.
    virtual Wake activate() = 0;
    /// Waits for the device, and lets go of every frame and pool.
    virtual void reset() = 0;

    /// Whether the stage has lately taken less time than handing a frame to its thread would. Any thread may
    /// ask.
    virtual bool quick() const { return false; }
    /// Whether activate() would not have to plan, or wait for a buffer.
    virtual bool readyAtOnce() const { return false; }
};

/// For a Filter with one input.
std::unique_ptr<Driver> makeFilterDriver(Node& node, Inbox& inbox, Neighbours& neighbours);
/// For a Filter with several inputs, or a continuous one.
std::unique_ptr<Driver> makeJoinDriver(Node& node, Inbox& inbox, Neighbours& neighbours);
std::unique_ptr<Driver> makePortDriver(Node& node, Inbox& inbox, Neighbours& neighbours);

}  // namespace framelane::graph

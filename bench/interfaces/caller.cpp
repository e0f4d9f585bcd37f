// SPDX-License-Identifier: MIT
// Does a piece of work through the C++ API, as caller.py does through Python.
//
//     bench-caller process SOURCE STAGE FRAMES     gives the source's first frame to a Processor
//     bench-caller pull DESCRIPTION                takes each frame from a pipeline
//     bench-caller run DESCRIPTION                 runs a pipeline that has its sink
#include <framelane/framelane.h>

#include <cstdio>

namespace {

using namespace framelane;

const RunOptions kOneThread{.threads = 1};

void look(const Frame& frame) {
    const ReadView pixels = frame.read();
}

void pull(const std::string& description, const std::function<void(Frame)>& use) {
    Output output;
    Pipeline pipeline = Pipeline::parse(description);
    pipeline.then(output.stage()).start(kOneThread);
    while (Frame frame = output.pull())
        use(std::move(frame));
    pipeline.wait();
}

}  // namespace

int main(int count, char** arguments) try {
    const std::vector<std::string> words(arguments + 1, arguments + count);
    if (words.at(0) == "process") {
        Frame input;
        pull(words.at(1), [&](Frame frame) { input = std::move(frame); });
        Processor processor(words.at(2), kOneThread);
        for (int left = std::stoi(words.at(3)); left > 0; --left)
            look(processor.process(input));
    } else if (words.at(0) == "pull") {
        pull(words.at(1), look);
    } else {
        Pipeline::parse(words.at(1)).run(kOneThread);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "bench-caller: %s\n", error.what());
    return 1;
}

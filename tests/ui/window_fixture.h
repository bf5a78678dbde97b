#pragma once

#include "tests/support/fixtures.h"
#include "tests/ui/driver.h"
#include "tests/ui/inputs.h"

#include <QSettings>
#include <gmock/gmock.h>

namespace ingot::ui {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The 41.4 of "0.85% (41.4 dB)".
inline double decibelsIn(const std::string& error) {
    return std::stod(error.substr(error.find('(') + 1));
}

class Window : public testing::Test, public Driver {
protected:
    Window() { QSettings().clear(); }

    /// Opens a file of these tensors, and waits for the scan of its values.
    fs::path openFile(const std::vector<Tensor>& tensors, const Metadata& metadata = {}) {
        const fs::path path = test::writeSafetensors(folder / "weights.safetensors", tensors, metadata);
        drop({path});
        waitForScan();
        return path;
    }

    /// Two layers, each of a matrix and a norm.
    static std::vector<Tensor> layers() {
        return {test::randomTensor("net.0.fc.weight", {64, 256}, DType::F32, 1),
                test::randomTensor("net.0.norm.weight", {64}, DType::F32, 2),
                test::randomTensor("net.1.fc.weight", {64, 256}, DType::F32, 3),
                test::randomTensor("net.1.norm.weight", {64}, DType::F32, 4)};
    }

    void waitForScan() const {
        document().resumeWork();
        settle();
    }

    test::TempDir folder;
};

} // namespace ingot::ui

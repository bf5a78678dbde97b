#pragma once

#include <QObject>

#include <functional>
#include <memory>

namespace ingot {
class Job;
}

namespace ingot::ui {

/// A slot for one piece of work on a worker thread. Starting another, or destroying the task, abandons what was
/// running: it is cancelled, and nothing more of it reaches the GUI thread.
class Task : public QObject {
    Q_OBJECT

public:
    /// Hands a function from the worker to the GUI thread.
    using Post = std::function<void(std::function<void()>)>;

    using QObject::QObject;
    ~Task() override;

    /// Runs work that posts results as it gets them. It may outlive the task, so it must own what it reads.
    void stream(const QString& label, std::function<void(const Post&)> work);

    /// Runs `work` on a worker thread, then `done` with its result on the GUI thread.
    template <typename Work, typename Done>
    void run(const QString& label, Work work, Done done) {
        stream(label, [work = std::move(work), done = std::move(done)](const Post& post) {
            post([done, result = std::make_shared<decltype(work())>(work())] { done(std::move(*result)); });
        });
    }

    void abandon();
    /// Asks the work to stop. It ends with stopped(), unless it had got too far for that.
    void stop();

    [[nodiscard]] bool isRunning() const { return run_ != nullptr; }
    [[nodiscard]] const QString& label() const { return label_; }
    /// The progress of a running task.
    [[nodiscard]] const Job& job() const;

Q_SIGNALS:
    void runningChanged();
    void failed(const QString& message);
    void stopped();

private:
    struct Run;

    void setRun(std::shared_ptr<Run> run);

    std::shared_ptr<Run> run_;
    QString label_;
};

/// Runs `destroy` on a worker if this is the GUI thread, and otherwise here.
void destroyOffGuiThread(std::function<void()> destroy);

/// Like make_shared, for something with parts for each tensor: taking those apart could stall the window.
template <typename T, typename... Args>
std::shared_ptr<T> makeLarge(Args&&... args) {
    return {new T(std::forward<Args>(args)...), [](const T* large) { destroyOffGuiThread([large] { delete large; }); }};
}

} // namespace ingot::ui

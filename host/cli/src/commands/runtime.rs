//! The async runtime of the commands that need one.

pub fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    runtime.spawn(crate::allocator::keep_returning_free_pages());
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

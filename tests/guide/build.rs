//! Joins the guide's examples, so that each can build on those before it without hidden lines.

use std::{env, error::Error, fs, path::Path};

const GUIDE: &str = "../../docs/writing-plugins.md";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={GUIDE}");
    let guide = fs::read_to_string(GUIDE)?;
    let examples: String = guide.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("examples.rs"), examples)?)
}

//! Joins each guide's examples, so that each can build on those before it without hidden lines.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    for name in ["writing-plugins", "writing-hooks", "outside-systems"] {
        let path = format!("../../docs/{name}.md");
        println!("cargo::rerun-if-changed={path}");
        let guide = fs::read_to_string(path)?;
        let examples: String = guide.split("```").filter_map(|block| block.strip_prefix("rust\n")).collect();
        fs::write(Path::new(&env::var("OUT_DIR")?).join(format!("{name}.rs")), examples)?;
    }
    Ok(())
}

//! Colours and shapes for a terminal. Text always carries its colours; `anstream` drops them where they are unwanted.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Text from a plugin or a cluster as one line that cannot steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().fold(String::new(), |mut shown, c| {
        if c.is_control() {
            shown.extend(c.escape_default())
        } else {
            shown.push(c)
        }
        shown
    })
}

pub struct Tree {
    pub label: String,
    pub branches: Vec<Tree>,
}

impl Tree {
    fn write_branches(&self, f: &mut fmt::Formatter, indent: &str) -> fmt::Result {
        for (index, branch) in self.branches.iter().enumerate() {
            let (fork, rail) = if index + 1 == self.branches.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            writeln!(f, "{indent}{fork}{}", branch.label)?;
            branch.write_branches(f, &format!("{indent}{rail}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.label)?;
        self.write_branches(f, "")
    }
}

/// Columns as `kubectl get` lays them out.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let rows = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell)));
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|n| rows.iter().map(|row| row[n].chars().count()).max().unwrap_or(0));
    let mut text = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(widths) {
            let _ = write!(text, "{cell}{}", " ".repeat(width + 3 - cell.chars().count()));
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_joins_its_branches() {
        let leaf = |label: &str| Tree { label: label.into(), branches: Vec::new() };
        let first = Tree { label: "a".into(), branches: vec![leaf("b")] };
        let tree = Tree { label: "root".into(), branches: vec![first, leaf("c")] };
        assert_eq!(tree.to_string(), "root\n├─ a\n│  └─ b\n└─ c\n");
    }

    #[test]
    fn a_table_is_aligned_and_escapes_control_characters() {
        let rows = [["longer".to_owned(), "a\n\u{1b}[2J".to_owned()]];
        assert_eq!(table(["NAME", "NOTE"], &rows), "NAME     NOTE\nlonger   a\\n\\u{1b}[2J\n");
    }
}

//! Shows operations, values and blocks as Go's `ssa.html` does.

use super::{Block, Function, Home, Meaning, Position, SsaValue, ValueId};
use std::fmt::{self, Write as _};

fn names(values: &[ValueId]) -> String {
    values.iter().map(|it| format!(" v{}", it.0)).collect()
}

/// The name of an operation in a pair. Two meanings never have the same.
impl fmt::Display for Meaning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.opcode)?;
        if self.aux_int != 0 {
            write!(f, " [{}]", self.aux_int)?;
        }
        if !self.aux.is_empty() {
            write!(f, " {{{}}}", self.aux)?;
        }
        self.variable.map_or(Ok(()), |it| write!(f, " #{it}"))
    }
}

impl Function {
    pub(crate) fn show(&self, value: &SsaValue) -> String {
        let (form, of) = (self.form(value), self.type_of(value));
        let mut text = format!("v{} = {} <{}>", value.id.0, self.opcode(value).name, of.name);
        if form.aux_int != 0 || self.opcode(value).name.ends_with("const") {
            let _ = write!(text, " [{}]", form.aux_int);
        }
        if !form.aux.is_empty() {
            let _ = write!(text, " {{{}}}", form.aux);
        }
        text += &names(&value.args);
        let homes: Vec<String> = value.homes.iter().map(|&it| self.show_home(it)).collect();
        let _ = match &homes[..] {
            [] => Ok(()),
            [only] if !of.is_tuple => write!(text, " : {only}"),
            _ => write!(text, " : <{}>", homes.join(",")),
        };
        if let Some(temporary) = value.temporary {
            let _ = write!(text, " tmp={}", self.machine.name(temporary));
        }
        text
    }

    pub(crate) fn show_end(&self, block: &Block) -> String {
        let successors: String =
            block.successors.iter().map(|it| format!(" b{}", it.0.0)).collect();
        let arrow = if successors.is_empty() { "" } else { " ->" };
        format!("{}{}{arrow}{successors}", self.kinds[block.kind as usize], names(&block.controls))
    }

    pub(crate) fn show_home(&self, home: Home) -> String {
        match home {
            Home::None => "nil".into(),
            Home::Register(register) => self.machine.name(register).into(),
            Home::Slot { variable, offset, .. } => {
                let name = &self.variables[variable as usize].name;
                if offset == 0 { name.clone() } else { format!("{name}+{offset}") }
            }
        }
    }

    /// The file and the line. Without a position, those of the function.
    pub(crate) fn locate(&self, position: Position) -> (&str, u32) {
        match &*self.files[position.file as usize] {
            file if file.is_empty() || position.line == 0 => (&self.file, self.line),
            file => (file, position.line),
        }
    }
}

//! The syntax of JAAS's `login.config`.

use std::path::Path;
use std::rc::Rc;

use crate::report::Place;
use crate::{Unreadable, files};

pub(super) struct Module {
    pub(super) domain: Rc<str>,
    pub(super) class: String,
    /// In lower case.
    pub(super) flag: String,
    pub(super) options: Vec<(String, String)>,
    pub(super) place: Place,
}

/// Reads `domain { class flag option="value" …; …};`, any number of times.
pub(super) fn read(path: &Path) -> Result<Vec<Module>, Unreadable> {
    let (text, file) = (files::read_utf8(path)?, Rc::<Path>::from(path));
    let mut reader = Reader { rest: &text, line: 1 };
    let place = |line, offset| Place { file: file.clone(), line, offset };
    reader.modules(place).map_err(|wanted| Unreadable(format!("{}: expected {wanted}", place(reader.line, 0))))
}

struct Reader<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Reader<'a> {
    fn modules(&mut self, place: impl Fn(usize, usize) -> Place) -> Result<Vec<Module>, &'static str> {
        let mut modules = Vec::new();
        while !self.skip_blanks().is_empty() {
            let domain = Rc::<str>::from(self.word("a domain's name")?);
            self.expect("{")?;
            while !self.takes("}") {
                let class = self.word("a login module's class")?;
                let place = place(self.line, modules.len());
                let (flag, mut options) = (self.word("required, or another flag")?.to_lowercase(), Vec::new());
                if !["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()) {
                    return Err("required, requisite, sufficient or optional");
                }
                while !self.takes(";") {
                    let name = self.word("an option or ;")?;
                    self.expect("=")?;
                    options.push((name, self.word("a value")?));
                }
                modules.push(Module { domain: domain.clone(), class, flag, options, place });
            }
            self.expect(";")?;
        }
        Ok(modules)
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let passed;
        (passed, self.rest) = self.rest.split_at(bytes);
        self.line += passed.matches('\n').count();
        passed
    }

    /// Comments too.
    fn skip_blanks(&mut self) -> &'a str {
        loop {
            self.advance(self.rest.len() - self.rest.trim_start().len());
            let end = match self.rest.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return self.rest,
            };
            self.advance(self.rest[2..].find(end).map_or(self.rest.len(), |at| 2 + at + end.len()));
        }
    }

    fn takes(&mut self, sign: &str) -> bool {
        self.skip_blanks().starts_with(sign) && !self.advance(sign.len()).is_empty()
    }

    fn expect(&mut self, sign: &'static str) -> Result<(), &'static str> {
        self.takes(sign).then_some(()).ok_or(sign)
    }

    fn word(&mut self, wanted: &'static str) -> Result<String, &'static str> {
        if !self.takes("\"") {
            let end = self.rest.find(|it: char| !it.is_alphanumeric() && !"$_-.*".contains(it));
            let word = self.advance(end.unwrap_or(self.rest.len()));
            return if word.is_empty() { Err(wanted) } else { Ok(word.into()) };
        }
        let (mut word, mut letters) = (String::new(), self.rest.char_indices());
        while let Some((at, letter)) = letters.next().filter(|(_, letter)| *letter != '\n') {
            match letter {
                '"' => {
                    self.advance(at + 1);
                    return Ok(word);
                }
                '\\' => word.extend(letters.next().map(|(_, escaped)| escaped)),
                _ => word.push(letter),
            }
        }
        Err("a closing quote")
    }
}

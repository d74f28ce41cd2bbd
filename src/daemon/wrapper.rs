//! `~/.clisbot/bin/clisbot`: a path that agents can rely on, wherever the program is installed.

use std::{
    env,
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use super::{Error, Result, process};
use crate::{config::Home, os};

pub fn install(home: &Home) -> Result {
    let program = env::current_exe()?;
    if home.wrapper.canonicalize().ok() == program.canonicalize().ok() {
        return Ok(());
    }
    let quoted = |path: &Path| -> Result<String> {
        let text = path.to_str().and_then(|text| shlex::try_quote(text).ok());
        Ok(text.ok_or_else(|| format!("the path {} is not UTF-8", path.display()))?.into_owned())
    };
    let mut script = String::from("#!/bin/sh\n# Written by clisbot at every start.\n");
    for (variable, path) in process::home_variables(home) {
        script += &format!("export {variable}={}\n", quoted(path)?);
    }
    script += &format!("exec {} \"$@\"\n", quoted(&program)?);
    if fs::read_to_string(&home.wrapper).ok().as_ref() != Some(&script) {
        let write = || -> io::Result<()> {
            let draft = os::draft(&home.wrapper, |file| file.write_all(script.as_bytes()))?;
            draft.as_file().set_permissions(Permissions::from_mode(0o700))?;
            Ok(draft.persist(&home.wrapper).map(drop)?)
        };
        write().map_err(Error::cannot("write", &home.wrapper))?;
    }
    Ok(())
}

//! Turns a [`Spec`] into bubblewrap's command line.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, memfd_create};

use super::toolchains::{SYSTEM, Toolchains};
use super::{NPMRC, overlay};
use crate::sandbox::{FIRST_PROCESS, HOME, PROGRAM, Spec, WORKSPACE, WorkTree};

const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --uid 1000 --gid 1000 \
    --cap-drop ALL --new-session --as-pid-1 --hostname loops --proc /proc --dev /dev \
    --size 268435456 --tmpfs /dev/shm --remount-ro /dev";

/// What programs need of `/etc`, where nothing secret is kept. A `*` stands for any ending.
const ETC: &str = "alternatives ca-certificates crypto-policies debian_version fonts java* \
    ld.so.cache maven/logging maven/m2.conf mime.types os-release pki/ca-trust pki/tls/cert.pem \
    pki/tls/certs pki/tls/openssl.cnf protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf";

#[derive(Default)]
pub struct Arguments {
    pub words: Vec<OsString>,
    /// Named in `words`, so bubblewrap must inherit them.
    pub descriptors: Vec<OwnedFd>,
}

impl Arguments {
    /// Bubblewrap will write the first process's id to `info`.
    pub fn new(spec: &Spec, toolchains: &Toolchains, info: OwnedFd) -> Result<Self> {
        let mut it = Self::default();
        it.words.extend(ISOLATION.split(' ').map(OsString::from));
        let info = it.pass(info);
        it.add(&[&"--info-fd", &info]);
        it.system()?;

        let work_tree = match &spec.work_tree {
            WorkTree::Bind(folder) => folder.clone(),
            WorkTree::Overlay { work, .. } => overlay::mount_point(work),
        };
        it.add(&[&"--bind", &work_tree, &WORKSPACE]);
        it.add(&[&"--bind", &spec.home, &HOME]);
        it.add(&[&"--bind", &spec.tmp, &"/tmp"]);

        for folder in &toolchains.shown {
            it.bind(spec, "--ro-bind", folder, folder)?;
        }
        let (folders, files): (Vec<_>, _) = toolchains.hidden.iter().partition(|it| it.is_dir());
        for file in files {
            it.file(file, "")?;
        }
        for folder in &folders {
            it.add(&[&"--tmpfs", folder]);
        }
        it.bind(spec, "--ro-bind", &program(spec)?, PROGRAM.as_ref())?;

        for bind in &spec.binds {
            it.bind(spec, "--ro-bind", &bind.host, &bind.inside)?;
        }
        for folder in folders {
            it.add(&[&"--remount-ro", folder]);
        }
        it.add(&[&"--remount-ro", &"/", &"--chdir", &WORKSPACE]);
        it.add(&[&"--", &PROGRAM, &FIRST_PROCESS]);
        Ok(it)
    }

    fn system(&mut self) -> Result<()> {
        for folder in SYSTEM {
            match fs::read_link(folder) {
                Ok(target) => self.add(&[&"--symlink", &target, &folder]),
                Err(_) => self.add(&[&"--ro-bind-try", &folder, &folder]),
            }
        }
        let etc = Path::new("/etc");
        for name in ETC.split(' ') {
            let paths = match name.strip_suffix('*') {
                None => vec![etc.join(name)],
                Some(start) => fs::read_dir(etc)?
                    .flatten()
                    .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
                    .map(|entry| entry.path())
                    .collect(),
            };
            for path in paths {
                self.add(&[&"--ro-bind-try", &path, &path]);
            }
        }
        self.file(NPMRC.as_ref(), &format!("prefix={HOME}/.local\n"))?;
        let passwd = format!("agent:x:1000:1000:Loops:{HOME}:/bin/bash\n");
        self.file(&etc.join("passwd"), &passwd)?;
        self.file(&etc.join("group"), "agent:x:1000:\n")?;
        self.file(
            &etc.join("hosts"),
            "127.0.0.1 localhost loops\n::1 localhost\n",
        )
    }

    fn bind(&mut self, spec: &Spec, option: &str, host: &Path, inside: &Path) -> Result<()> {
        ensure!(
            !passes_link(spec, inside),
            "{} must be mounted, but a symbolic link is in its way",
            inside.display()
        );
        self.add(&[&option, &host, &inside]);
        Ok(())
    }

    fn file(&mut self, inside: &Path, content: &str) -> Result<()> {
        let mut file = File::from(memfd_create("loops", MemfdFlags::CLOEXEC)?);
        file.write_all(content.as_bytes())?;
        file.rewind()?;
        let file = self.pass(file.into());
        self.add(&[&"--ro-bind-data", &file, &inside]);
        Ok(())
    }

    fn pass(&mut self, descriptor: OwnedFd) -> String {
        let number = descriptor.as_raw_fd().to_string();
        self.descriptors.push(descriptor);
        number
    }

    fn add(&mut self, words: &[&dyn AsRef<OsStr>]) {
        self.words.extend(words.iter().map(OsString::from));
    }
}

fn program(spec: &Spec) -> Result<PathBuf> {
    let program = match &spec.machine.program {
        Some(program) => program.clone(),
        None => std::env::current_exe()?,
    };
    program.canonicalize().with_context(|| {
        let path = program.display();
        format!("the loops program is gone from {path}; restart Loops after an upgrade")
    })
}

/// Bubblewrap creates mount points while the host's files are in its reach, so it must not be led
/// through a link that the repository or an earlier command put there.
fn passes_link(spec: &Spec, inside: &Path) -> bool {
    let layers = match &spec.work_tree {
        WorkTree::Bind(folder) => vec![folder],
        WorkTree::Overlay { lower, upper, .. } => lower.iter().chain([upper]).collect(),
    };
    let binds = spec.binds.iter().filter(|bind| bind.inside != inside);
    layers
        .into_iter()
        .map(|layer| (layer, Path::new(WORKSPACE)))
        .chain([(&spec.home, Path::new(HOME)), (&spec.tmp, "/tmp".as_ref())])
        .chain(binds.map(|bind| (&bind.host, bind.inside.as_path())))
        .filter_map(|(host, at)| Some((host, inside.strip_prefix(at).ok()?)))
        .any(|(host, rest)| {
            let mut parts = rest.ancestors().filter(|part| *part != Path::new(""));
            parts.any(|part| host.join(part).is_symlink())
        })
}

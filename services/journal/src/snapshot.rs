use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::entry::Position;
use crate::error::{Doing, Error};
use crate::files;
use crate::hash::Hash;

const HEADER_BYTES: u64 = (files::SEAL_BYTES + Position::BYTES + 32) as u64;

pub(crate) fn write(path: &Path, position: &Position, state: &[u8]) -> Result<(), Error> {
    let mut header = Vec::new();
    position.write(&mut header);
    header.extend(Hash::of(&[state]).0);
    files::write_whole(path, &[&files::seal(&header), state])
}

fn open(path: &Path) -> Result<(File, Position, Hash), Error> {
    let file = File::open(path).doing("read", path)?;
    let mut header = Vec::new();
    (&file).take(HEADER_BYTES).read_to_end(&mut header).doing("read", path)?;
    files::unseal(&header, path, |fields| Some((file, Position::read(fields)?, fields.hash()?)))
}

pub(crate) fn position(path: &Path) -> Result<Position, Error> {
    Ok(open(path)?.1)
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let (mut file, _, digest) = open(path)?;
    let mut state = Vec::new();
    file.read_to_end(&mut state).doing("read", path)?;
    if Hash::of(&[&state]) != digest {
        return Err(Error::Damaged(format!("{} does not match its checksum", path.display())));
    }
    Ok(state)
}

//! `file.*`, and the parts that the file states share with them.

pub mod alter;
pub mod backups;
pub mod changes;
pub mod checksum;
pub mod edit;
pub mod encoding;
mod find;
mod inspect;
pub mod nodes;
pub mod owner;
pub mod paths;
mod storage;
pub mod tools;
pub mod tree;

use crate::engine::Entry;

pub const FUNCTIONS: &[Entry] = &[
    Entry::of::<inspect::FileExists>(),
    Entry::of::<inspect::DirectoryExists>(),
    Entry::of::<inspect::PathExistsGlob>(),
    Entry::of::<inspect::IsLink>(),
    Entry::of::<inspect::IsHardlink>(),
    Entry::of::<inspect::Readlink>(),
    Entry::of::<inspect::Stats>(),
    Entry::of::<inspect::GetMode>(),
    Entry::of::<inspect::GetUser>(),
    Entry::of::<inspect::GetGroup>(),
    Entry::of::<inspect::GetUid>(),
    Entry::of::<inspect::GetGid>(),
    Entry::of::<inspect::UserToUid>(),
    Entry::of::<inspect::GroupToGid>(),
    Entry::of::<inspect::UidToUser>(),
    Entry::of::<inspect::GidToGroup>(),
    Entry::of::<inspect::Read>(),
    Entry::of::<inspect::Readdir>(),
    Entry::of::<inspect::Access>(),
    Entry::of::<inspect::GetDiff>(),
    Entry::of::<inspect::ApplyTemplateOnContents>(),
    Entry::of::<checksum::GetHash>(),
    Entry::of::<checksum::GetSum>(),
    Entry::of::<checksum::CheckHash>(),
    Entry::of::<checksum::GetSourceSum>(),
    Entry::of::<find::Find>(),
    Entry::of::<tools::Grep>(),
    Entry::of::<tools::Patch>(),
    Entry::of::<tools::Restorecon>(),
    Entry::of::<tools::GetContext>(),
    Entry::of::<tools::SetContext>(),
    Entry::of::<storage::SeekRead>(),
    Entry::of::<storage::SeekWrite>(),
    Entry::of::<storage::Truncate>(),
    Entry::of::<storage::Lstat>(),
    Entry::of::<storage::Statvfs>(),
    Entry::of::<storage::DiskUsage>(),
    Entry::of::<storage::OpenFiles>(),
    Entry::of::<storage::Lsattr>(),
    Entry::of::<storage::Chattr>(),
    Entry::of::<nodes::Mknod>(),
    Entry::of::<nodes::MakeCharacter>(),
    Entry::of::<nodes::MakeBlock>(),
    Entry::of::<nodes::MakePipe>(),
    Entry::of::<nodes::IsCharacter>(),
    Entry::of::<nodes::IsBlock>(),
    Entry::of::<nodes::IsPipe>(),
    Entry::of::<nodes::GetNumbers>(),
    Entry::of::<backups::List>(),
    Entry::of::<backups::ListFolder>(),
    Entry::of::<backups::Restore>(),
    Entry::of::<backups::Delete>(),
    Entry::of::<alter::SetMode>(),
    Entry::of::<alter::Chown>(),
    Entry::of::<alter::Lchown>(),
    Entry::of::<alter::Chgrp>(),
    Entry::of::<alter::Mkdir>(),
    Entry::of::<alter::Makedirs>(),
    Entry::of::<alter::MakedirsPerms>(),
    Entry::of::<alter::Remove>(),
    Entry::of::<alter::Rmdir>(),
    Entry::of::<alter::Symlink>(),
    Entry::of::<alter::Link>(),
    Entry::of::<alter::Copy>(),
    Entry::of::<alter::Move>(),
    Entry::of::<alter::Rename>(),
    Entry::of::<alter::Touch>(),
    Entry::of::<alter::Write>(),
    Entry::of::<paths::Basename>(),
    Entry::of::<paths::Dirname>(),
    Entry::of::<paths::Join>(),
    Entry::of::<paths::Normpath>(),
    Entry::of::<paths::Pardir>(),
    Entry::of::<edit::append::Append>(),
    Entry::of::<edit::append::Prepend>(),
    Entry::of::<edit::block::BlockReplace>(),
    Entry::of::<edit::comment::Comment>(),
    Entry::of::<edit::comment::Uncomment>(),
    Entry::of::<edit::comment::CommentLine>(),
    Entry::of::<edit::line::Line>(),
    Entry::of::<edit::replace::Replace>(),
    Entry::of::<edit::replace::Search>(),
    Entry::of::<edit::replace::Contains>(),
    Entry::of::<edit::replace::ContainsRegex>(),
    Entry::of::<edit::replace::ContainsGlob>(),
];

package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

var (
	pipelineFileName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_. -]*$`)
	yamlExtension    = regexp.MustCompile(`(?i)\.ya?ml$`)
)

// maxFileNameBytes is the limit of the common file systems.
const maxFileNameBytes = 255

// Draft is the text of a pipeline in the editor.
type Draft struct {
	// FileName has no folder, since the caller may not choose where the file goes.
	FileName string
	Text     string
	// Version identifies the text of the file that a save replaces. It is empty if a save makes a new file.
	Version string
}

// PipelineFile is a pipeline as the editor shows it, with the result of compiling it.
type PipelineFile struct {
	Draft
	Name, File        string
	Problems          config.Problems
	Notices           []string
	Steps, AfterBatch []protocol.StepDetail
}

// OpenPipeline returns the file of one of the workspace's pipelines, even if it does not compile.
func (s *Service) OpenPipeline(_ context.Context, who Principal, name string) (PipelineFile, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return PipelineFile{}, err
	}
	ws := s.config.Workspace()
	found, err := ws.Pipelines.Find(name, config.Origin{})
	if err != nil {
		return PipelineFile{}, protocol.Refuse(protocol.NotFound, "%v", err)
	}
	file := s.checkPipeline(ws, found)
	file.Name = ws.Pipelines.ShortName(found)
	if found.Layer == protocol.LayerLocal {
		file.Version = versionOf(found.Source)
	}
	return file, nil
}

// CheckDraft compiles a draft as if it were saved in the workspace. A file name that cannot be used is one of its problems.
func (s *Service) CheckDraft(_ context.Context, who Principal, draft Draft) (PipelineFile, error) {
	if err := who.Require(protocol.Member); err != nil {
		return PipelineFile{}, err
	}
	return s.checkDraft(s.config.Workspace(), draft), nil
}

// SaveDraft writes a draft to the workspace, if it compiles and its file has not changed since it was opened. The
// result has the Version for the next save.
func (s *Service) SaveDraft(_ context.Context, who Principal, draft Draft) (PipelineFile, error) {
	if err := s.maySave(who); err != nil {
		return PipelineFile{}, err
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	ws := s.config.Workspace()
	file := s.checkDraft(ws, draft)
	if len(file.Problems) > 0 {
		return file, protocol.Refuse(protocol.Invalid, "Not saved, since it would not run:\n%v", file.Problems)
	}
	var err error
	switch old := localPipeline(ws, path.Base(file.File)); {
	case old != nil && old.Source == file.Text:
		// The file has this text already, as it does when the answer to a save was lost.
	case draft.Version == "" || old != nil && !old.Unopened && versionOf(old.Source) == draft.Version:
		err = saveFile(s.config.EditableDir, file.File, file.Text, draft.Version != "")
	default:
		err = errors.New("it has changed since this page was opened, or cannot be read; copy your text, and open the page again")
	}
	if err != nil {
		return file, protocol.Refuse(protocol.Conflict, "%s was not saved: %v.", file.File, withoutPath(err))
	}
	file.Version = versionOf(file.Text)
	return file, nil
}

// localPipeline is nil unless the workspace's own pipelines folder has the file.
func localPipeline(ws *config.Workspace, fileName string) *config.Pipeline {
	for _, p := range ws.Pipelines.All() {
		if p.Layer == protocol.LayerLocal && p.File == "pipelines/"+fileName {
			return p
		}
	}
	return nil
}

func (s *Service) checkDraft(ws *config.Workspace, draft Draft) PipelineFile {
	name := draft.FileName
	if localPipeline(ws, name) == nil {
		var err error
		if name, err = newFileName(name); err != nil {
			return PipelineFile{Draft: draft, Problems: config.Problems{{Message: err.Error()}}}
		}
	}
	return s.checkPipeline(ws, ws.DraftPipeline(name, draft.Text))
}

// newFileName checks a typed name, and adds the extension if it has none.
func newFileName(typed string) (string, error) {
	name := typed
	if !yamlExtension.MatchString(name) {
		name += ".yaml"
	}
	switch {
	case !pipelineFileName.MatchString(name):
		return "", errors.New("the file's name must start with a letter or a digit, and have only those, spaces, hyphens, underscores and dots")
	case len(name) > maxFileNameBytes:
		return "", errors.New("the file's name is too long; shorten it")
	}
	return name, nil
}

func (s *Service) checkPipeline(ws *config.Workspace, p *config.Pipeline) PipelineFile {
	detail, err := plan.DescribeDraft(ws, p, s.planOptions("", false))
	file := PipelineFile{
		Draft: Draft{FileName: path.Base(p.File), Text: p.Source}, Name: p.Name, File: p.File, Notices: detail.Notices,
		Steps: detail.Steps, AfterBatch: detail.AfterBatch,
	}
	if err != nil {
		file.Problems.AddError(config.Position{}, err)
	}
	return file
}

func versionOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

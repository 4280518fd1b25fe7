package service

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

var pipelineFileName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_. -]{0,99}\.(?i:ya?ml)$`)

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
		file.Version = versionOf(found)
	}
	return file, nil
}

// CheckDraft compiles a draft as if it were saved in the workspace.
func (s *Service) CheckDraft(_ context.Context, who Principal, draft Draft) (PipelineFile, error) {
	if err := who.Require(protocol.Member); err != nil {
		return PipelineFile{}, err
	}
	return s.checkDraft(s.config.Workspace(), draft)
}

// SaveDraft writes a draft to the workspace, if it compiles and its file has not changed since it was opened.
func (s *Service) SaveDraft(_ context.Context, who Principal, draft Draft) (PipelineFile, error) {
	if err := s.maySave(who); err != nil {
		return PipelineFile{}, err
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	ws := s.config.Workspace()
	file, err := s.checkDraft(ws, draft)
	isUnchanged := func(p *config.Pipeline) bool {
		return p.File == file.File && p.Source != "" && versionOf(p) == draft.Version
	}
	switch {
	case err != nil:
		return file, err
	case len(file.Problems) > 0:
		return file, protocol.Refuse(protocol.Invalid, "Not saved, since it would not run:\n%v", file.Problems)
	case draft.Version == "" || slices.ContainsFunc(ws.Pipelines.All(), isUnchanged):
		err = saveFile(s.config.EditableDir, file.File, file.Text, draft.Version != "")
	default:
		err = errors.New("it has changed since this page was opened, or cannot be read; copy your text, and open the page again")
	}
	if err != nil {
		return file, protocol.Refuse(protocol.Conflict, "%s was not saved: %v.", file.File, withoutPath(err))
	}
	return file, nil
}

func (s *Service) checkDraft(ws *config.Workspace, draft Draft) (PipelineFile, error) {
	name := draft.FileName
	if !pipelineFileName.MatchString(name) {
		name += ".yaml"
	}
	if !pipelineFileName.MatchString(name) {
		return PipelineFile{}, protocol.Refuse(protocol.Invalid, "The file's name must be letters, digits and hyphens, like my-pipeline.yaml.")
	}
	return s.checkPipeline(ws, ws.DraftPipeline(name, draft.Text)), nil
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

func versionOf(p *config.Pipeline) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(p.Source))) }
